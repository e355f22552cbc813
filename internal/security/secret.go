// Package security turns the TLS and SASL settings into what a connection
// needs. The client's certificate and SASL secrets are read from their files
// as they are needed, so rotating them needs no restart, and no error from this
// package contains a secret.
package security

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadSecret returns the text of a file that holds one secret, less the line
// ending that editors and echo add.
func ReadSecret(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	secret := strings.TrimRight(string(text), "\r\n")
	if secret == "" {
		return "", fmt.Errorf("%q is empty", path)
	}
	return secret, nil
}

// readText returns a file's content as UTF-8, however it was saved.
func readText(path string) ([]byte, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, fmt.Errorf("decode %q: %w", path, err)
	}
	return text, nil
}

// secret is a setting that is given either in place or, under the same key
// with "_file" added, as a path.
type secret struct{ key, value, file string }

func (s secret) validate() error {
	switch {
	case s.value == "" && s.file == "":
		return fmt.Errorf("set %s or %[1]s_file", s.key)
	case s.value != "" && s.file != "":
		return fmt.Errorf("set %s or %[1]s_file, not both", s.key)
	}
	return nil
}

func (s secret) read() (string, error) {
	if s.file == "" {
		return s.value, nil
	}
	value, err := ReadSecret(s.file)
	if err != nil {
		return "", fmt.Errorf("%s_file: %w", s.key, err)
	}
	return value, nil
}
