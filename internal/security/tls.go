package security

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS says whether and how connections are encrypted.
type TLS struct {
	Enabled            bool
	CAFile             string // PEM; replaces the system's roots
	CertFile, KeyFile  string // PEM; the client's identity for mutual TLS
	ServerName         string // the name to verify, if not the host dialled
	InsecureSkipVerify bool
}

// Validate checks that the settings fit together. It reads no file.
func (t TLS) Validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return errors.New("cert_file and key_file go together; they may name the same file")
	}
	return nil
}

// Config returns the client's TLS configuration, or nil if TLS is not enabled.
func (t TLS) Config() (*tls.Config, error) {
	if !t.Enabled {
		return nil, nil
	}
	if err := t.Validate(); err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         t.ServerName,
		InsecureSkipVerify: t.InsecureSkipVerify,
	}
	if t.CAFile != "" {
		roots, err := readText(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("ca_file: %q holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" {
		// Read it once now, so that a wrong path fails at the start.
		if _, err := t.clientCertificate(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = t.clientCertificate
	}
	return config, nil
}

func (t TLS) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	chain, err := readText(t.CertFile)
	if err != nil {
		return nil, fmt.Errorf("cert_file: %w", err)
	}
	key, err := readText(t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("key_file: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("cert_file %q and key_file %q must be a PEM certificate and its unencrypted key: %w", t.CertFile, t.KeyFile, err)
	}
	return &pair, nil
}
