package config

import (
	"cmp"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
)

func parseKafka(n node, use Use) Kafka {
	s := n.section("kafka")
	if use == ForRun {
		s.get("brokers").require("give the brokers in the file (-c) or with --brokers, such as localhost:9092")
	}
	return Kafka{
		Brokers:            parseBrokers(s.get("brokers")),
		TLS:                parseTLS(s.get("tls")),
		SASL:               parseSASL(s.get("sasl")),
		Compression:        s.get("compression").choice("none", "gzip", "snappy", "lz4", "zstd"),
		SessionTimeout:     s.get("session_timeout").duration(10*time.Second, time.Millisecond),
		TransactionTimeout: s.get("transaction_timeout").duration(10*time.Second, time.Millisecond),
		ConnectTimeout:     s.get("connect_timeout").duration(10*time.Second, time.Millisecond),
		CommitInterval:     s.get("commit_interval").duration(10*time.Millisecond, 0),
	}
}

// parseBrokers also splits at commas, which is how providers hand out broker
// lists and how one variable can hold them all.
func parseBrokers(n node) []string {
	var brokers []string
	for _, item := range n.list() {
		for address := range strings.SplitSeq(item.text(), ",") {
			address = strings.TrimSpace(address)
			switch host, port, ok := splitAddress(address); {
			case address == "":
			case strings.ContainsAny(address, "/@"):
				item.fail("write a broker as host:port, not as a URL; TLS and logins go under kafka.tls and kafka.sasl")
			case !ok || host == "" || port == 0:
				item.fail("%s is not host:port, such as localhost:9092", item.written())
			default:
				brokers = append(brokers, address)
			}
		}
	}
	if n.present() && len(brokers) == 0 {
		n.fail("name at least one broker, such as localhost:9092")
	}
	return brokers
}

func splitAddress(address string) (host string, port uint64, ok bool) {
	host, digits, err := net.SplitHostPort(address)
	if err != nil || strings.ContainsAny(host, "/ ") {
		return "", 0, false
	}
	port, err = strconv.ParseUint(digits, 10, 16)
	return host, port, err == nil
}

func parseTLS(n node) security.TLS {
	if !n.present() || n.is(yaml.ScalarNode) {
		return security.TLS{Enabled: n.boolean()}
	}
	s := n.section("tls")
	tls := security.TLS{
		Enabled:            !s.get("enabled").present() || s.get("enabled").boolean(),
		CAFile:             s.get("ca_file").text(),
		CertFile:           s.get("cert_file").text(),
		KeyFile:            s.get("key_file").text(),
		ServerName:         s.get("server_name").text(),
		InsecureSkipVerify: s.get("insecure_skip_verify").boolean(),
	}
	if err := tls.Validate(); err != nil {
		n.fail("%v", err)
	}
	return tls
}

func parseSASL(n node) security.SASL {
	s := n.section("sasl")
	if len(s.values) == 0 {
		return security.SASL{}
	}
	mechanisms := []string{security.Plain, security.ScramSHA256, security.ScramSHA512, security.OAuthBearer, security.AWSMSKIAM}
	sasl := security.SASL{
		Mechanism:        s.get("mechanism").require("choose one of " + strings.Join(mechanisms, ", ")).choice(mechanisms...),
		Username:         s.get("username").text(),
		Password:         s.get("password").text(),
		PasswordFile:     s.get("password_file").text(),
		TokenURL:         s.get("token_url").text(),
		ClientID:         s.get("client_id").text(),
		ClientSecret:     s.get("client_secret").text(),
		ClientSecretFile: s.get("client_secret_file").text(),
		Scopes:           s.get("scopes").texts(),
		Region:           s.get("region").text(),
	}
	for _, e := range s.get("extensions").entries() {
		if sasl.Extensions == nil {
			sasl.Extensions = map[string]string{}
		}
		sasl.Extensions[e.name] = e.value.text()
	}
	if err := sasl.Validate(); err != nil {
		n.fail("%v", err)
	}
	return sasl
}

// What the names of a group's internal topics add to the group's.
const (
	StateSuffix  = ".state"
	RekeySuffix  = ".rekey"
	LedgerSuffix = ".redrive"
)

const (
	maxKafkaName  = 249
	longestSuffix = RekeySuffix + StateSuffix
	groupSuffix   = "-dedup"
)

var kafkaNamePattern = regexp.MustCompile(`^\.*[A-Za-z0-9_-][A-Za-z0-9._-]*$`)

// kafkaName returns text that Kafka takes as the name of a topic.
func (n node) kafkaName(longest int) string {
	name := n.text()
	if n.present() && (!kafkaNamePattern.MatchString(name) || len(name) > longest) {
		n.fail("%s is not a name that Kafka takes; use 1 to %d letters, digits, dots, dashes and underscores", n.written(), longest)
	}
	return name
}

// parseNames reads the group and the topics, which take their defaults from each other.
func parseNames(top section, use Use) (group string, topics Topics) {
	s := top.get("topics").section("topics")
	input, accepted, rejected := s.get("input"), s.get("accepted"), s.get("rejected")
	if use == ForRun {
		input.require("name the topic to read in the file (-c) or with --input")
	}
	topics.Input = input.kafkaName(maxKafkaName)
	longestGroup := maxKafkaName - len(longestSuffix)
	group = cmp.Or(top.get("group").kafkaName(longestGroup), topics.Input+groupSuffix)
	if len(group) > longestGroup {
		input.fail("the name is too long to derive the group's from; set group")
	}
	topics.Accepted = cmp.Or(accepted.kafkaName(maxKafkaName), group+".accepted")
	topics.Rejected = cmp.Or(rejected.kafkaName(maxKafkaName), group+".rejected")
	topics.RekeyPartitions = s.get("rekey_partitions").integer(1)

	type role struct {
		what, topic string
		at          node
	}
	var roles []role
	for _, suffix := range []string{StateSuffix, RekeySuffix, longestSuffix, LedgerSuffix} {
		roles = append(roles, role{what: "one of the group's internal topics", topic: group + suffix})
	}
	roles = append(roles,
		role{"the input", topics.Input, input},
		role{"the accepted topic", topics.Accepted, accepted},
		role{"the rejected topic", topics.Rejected, rejected})
	taken := map[string]role{}
	for _, r := range roles {
		name := strings.ReplaceAll(r.topic, ".", "_") // Kafka refuses topics that differ only in this
		if other, clash := taken[name]; clash {
			if !r.at.present() {
				r, other = other, r
			}
			r.at.fail("%s collides with %s, %s; give each a topic of its own", r.at.written(), other.what, quote(other.topic))
		}
		taken[name] = r
	}
	return group, topics
}
