package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/dedupconsumer/dedupconsumer/internal/spelling"
)

// schema lists the keys of each kind of section. The top level is "".
var schema = map[string][]string{
	"": {
		"group", "instance_id", "kafka", "topics", "registry", "http", "show_users",
		"start", "event", "grace", "max_memory", "on_full", "stages",
	},
	"kafka": {
		"brokers", "tls", "sasl", "compression",
		"session_timeout", "transaction_timeout", "connect_timeout", "commit_interval",
	},
	"tls": {"enabled", "ca_file", "cert_file", "key_file", "server_name", "insecure_skip_verify"},
	"sasl": {
		"mechanism", "username", "password", "password_file", "token_url", "client_id",
		"client_secret", "client_secret_file", "scopes", "extensions", "region",
	},
	"topics":   {"input", "accepted", "rejected", "rekey_partitions"},
	"registry": {"url", "username", "password", "password_file", "tls"},
	"event": {
		"user", "time", "time_format", "format", "key_format",
		"partitioned_by_user", "on_invalid", "tombstones",
	},
	"format":       {"name", "file", "message", "import_paths"},
	"stages":       {"name", "dedup", "rate_limit", "count_unique", "when", "unless", "shadow"},
	"dedup":        {"window", "by", "refresh"},
	"rate_limit":   {"max", "window", "by", "overrides", "algorithm"},
	"count_unique": {"window"},
}

// unknownKey says what is wrong with a key that the section lacks.
func unknownKey(kind, key string) string {
	known := schema[kind]
	list := "the keys here are " + strings.Join(known, ", ")
	if before, _, found := strings.Cut(key, ":"); found && len(homesOf(before)) > 0 {
		return "put a space after " + quote(before+":")
	}
	if homes := homesOf(key); len(homes) > 0 {
		return "unknown key " + quote(key) + ": it belongs " + strings.Join(homes, " or ") + "; " + list
	}
	if near := spelling.Nearest(key, known); near != "" {
		return "unknown key " + quote(key) + ": did you mean " + quote(near) + "?"
	}
	if slices.Contains(known, "password") {
		// In {password: a,b} the tail of the password reads as a key.
		return "unknown key (not shown, as it may be part of a secret that needs quotes); " + list
	}
	return "unknown key " + quote(key) + "; " + list
}

// homesOf lists the places where a key is known, for one that is indented wrongly.
func homesOf(key string) []string {
	var homes []string
	for _, kind := range slices.Sorted(maps.Keys(schema)) {
		switch {
		case !slices.Contains(schema[kind], key):
		case kind == "":
			homes = append(homes, "at the top level")
		case kind == "stages":
			homes = append(homes, "in a stage, beside its name")
		default:
			homes = append(homes, "under "+kind)
		}
	}
	return homes
}
