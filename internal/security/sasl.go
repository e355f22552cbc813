package security

import (
	"context"
	"errors"
	"fmt"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/segmentio/kafka-go/sasl"
	mskiam "github.com/segmentio/kafka-go/sasl/aws_msk_iam_v2"
	"github.com/xdg-go/scram"
)

// The values of SASL.Mechanism.
const (
	Plain       = "plain"
	ScramSHA256 = "scram-sha-256"
	ScramSHA512 = "scram-sha-512"
	OAuthBearer = "oauthbearer"
	AWSMSKIAM   = "aws-msk-iam"
)

// SASL says how to log in to the brokers. The zero value does not log in.
type SASL struct {
	Mechanism string

	// For Plain and the two SCRAM mechanisms.
	Username, Password, PasswordFile string

	// For OAuthBearer, which uses the client credentials grant.
	TokenURL, ClientID, ClientSecret, ClientSecretFile string
	Scopes                                             []string
	Extensions                                         map[string]string

	// For AWSMSKIAM. Empty leaves it to the AWS SDK's own settings.
	Region string
}

// Validate checks that the mechanism has what it needs. It does no I/O.
func (s SASL) Validate() error {
	switch s.Mechanism {
	case "":
		if s.Username != "" || s.ClientID != "" || s.Region != "" {
			return errors.New("set mechanism")
		}
		return nil
	case Plain, ScramSHA256, ScramSHA512:
		if s.Username == "" {
			return fmt.Errorf("%s needs a username", s.Mechanism)
		}
		return s.password().validate()
	case OAuthBearer:
		return s.validateOAuth()
	case AWSMSKIAM:
		return nil
	}
	return fmt.Errorf("unknown mechanism %q; use %s, %s, %s, %s or %s",
		s.Mechanism, Plain, ScramSHA256, ScramSHA512, OAuthBearer, AWSMSKIAM)
}

// Build returns the mechanism, or nil if there is none. It fails at once if a
// secret's file cannot be read, but fetches no token or credentials yet.
func (s SASL) Build(ctx context.Context) (sasl.Mechanism, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	var mechanism sasl.Mechanism
	needed := s.password()
	switch s.Mechanism {
	case "":
		return nil, nil
	case AWSMSKIAM:
		return s.buildMSKIAM(ctx)
	case Plain:
		mechanism = plainLogin{s.Username, needed}
	case ScramSHA256:
		mechanism = &scramLogin{name: "SCRAM-SHA-256", hash: scram.SHA256, username: s.Username, password: needed}
	case ScramSHA512:
		mechanism = &scramLogin{name: "SCRAM-SHA-512", hash: scram.SHA512, username: s.Username, password: needed}
	case OAuthBearer:
		mechanism, needed = &oauthLogin{settings: s}, s.clientSecret()
	}
	if _, err := needed.read(); err != nil {
		return nil, err
	}
	return mechanism, nil
}

func (s SASL) password() secret { return secret{"password", s.Password, s.PasswordFile} }

func (s SASL) clientSecret() secret {
	return secret{"client_secret", s.ClientSecret, s.ClientSecretFile}
}

func (s SASL) buildMSKIAM(ctx context.Context) (sasl.Mechanism, error) {
	config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(s.Region))
	if err != nil {
		return nil, fmt.Errorf("load the AWS settings: %w", err)
	}
	if config.Region == "" {
		return nil, fmt.Errorf("%s needs a region; set it here or in AWS_REGION", AWSMSKIAM)
	}
	return mskiam.NewMechanism(config), nil
}
