package selector

import (
	"reflect"
	"strings"
	"testing"
)

// These spellings are stored with each group's state and must never change.
var canonical = map[string]string{
	"key":                      "key",
	" value\tor  timestamp ":   "value or timestamp",
	`value["a"]['b'][007]`:     "value.a.b[7]",
	`value["a.b"]`:             `value["a.b"]`,
	`value['say "hi"']`:        `value["say \"hi\""]`,
	`value["\n\\"]`:            `value["\u000a\\"]`,
	`value["a or b"]`:          `value["a or b"]`,
	`value["\u540d"].$id.x-y`:  "value.名.$id.x-y",
	`value[""]`:                `value[""]`,
	`value["0"]`:               `value.0`,
	`header["ce.id"]`:          "header.ce.id",
	`header["a b"] or key.or`:  `header["a b"] or key.or`,
	"value.order or value.org": "value.order or value.org",
}

func TestCanonicalSpelling(t *testing.T) {
	for text, want := range canonical {
		if s, err := Parse(text); err != nil || s.String() != want {
			t.Errorf("Parse(%q) = %s, %v; want %s", text, s, err, want)
		}
	}
}

func TestParseErrorsSayWhatToWrite(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "expected key, value, timestamp or header.NAME",
		"userId":                           `write "value.userId"`,
		"value.a or":                       "expected key",
		"value.a value.b":                  `join alternatives with " or "`,
		"value.a OR value.b":               `join alternatives with " or "`,
		"value[0]or key":                   `join alternatives with " or "`,
		"value.a,value.b":                  `unexpected ",value.b"`,
		"value..a":                         "a name must follow each dot",
		"value[-1]":                        "counted from zero",
		"value[99999999999999999999]":      "counted from zero",
		`value["a]`:                        "quoted name",
		"header":                           "header.NAME",
		"header.a[0]":                      "header.NAME",
		"timestamp.ms":                     "no fields",
		"value" + strings.Repeat(".a", 65): "at most 64 steps",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): got %v, want %q", text, err, want)
		}
	}
}

func TestWhatASelectorNeeds(t *testing.T) {
	for text, want := range map[string][3]bool{
		"key":                {true, true, false},
		"key.id":             {false, true, false},
		"key or value":       {false, true, false},
		"timestamp":          {false, true, false},
		"value.a or value.b": {false, false, true},
	} {
		s, err := Parse(text)
		if got := [3]bool{s.IsKey(), s.NeedsEnvelope(), s.NeedsValue()}; got != want || err != nil {
			t.Errorf("%s: IsKey, NeedsEnvelope, NeedsValue = %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range canonical {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") || len(err.Error()) > 1000 {
				t.Fatalf("unsafe error %q", err)
			}
			return
		}
		if again, err := Parse(s.String()); err != nil || !reflect.DeepEqual(again, s) {
			t.Fatalf("%q is spelt %q, which parses as %v, %v", text, s, again, err)
		}
	})
}
