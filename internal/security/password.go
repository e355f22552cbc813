package security

import (
	"context"
	"fmt"
	"sync"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/xdg-go/scram"
)

// plainLogin is kafka-go's PLAIN with a password that may change.
type plainLogin struct {
	username string
	password secret
}

func (plainLogin) Name() string { return "PLAIN" }

func (p plainLogin) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	password, err := p.password.read()
	if err != nil {
		return nil, nil, err
	}
	return plain.Mechanism{Username: p.username, Password: password}.Start(ctx)
}

// scramLogin stands in for kafka-go's SCRAM, which applies SASLprep. Kafka
// does not, so that would lock out some passwords that are not ASCII.
type scramLogin struct {
	name     string
	hash     scram.HashGeneratorFcn
	username string
	password secret

	mu          sync.Mutex
	client      *scram.Client // kept, since it caches the keys that are slow to derive
	clientKnows string        // the password that client was made with
}

func (s *scramLogin) Name() string { return s.name }

func (s *scramLogin) Start(context.Context) (sasl.StateMachine, []byte, error) {
	client, err := s.currentClient()
	if err != nil {
		return nil, nil, err
	}
	conversation := client.NewConversation()
	first, err := conversation.Step("")
	return scramExchange{conversation}, []byte(first), err
}

func (s *scramLogin) currentClient() (*scram.Client, error) {
	password, err := s.password.read()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil || s.clientKnows != password {
		if s.client, err = s.hash.NewClientUnprepped(s.username, password, ""); err != nil {
			return nil, err
		}
		s.clientKnows = password
	}
	return s.client, nil
}

type scramExchange struct{ conversation *scram.ClientConversation }

func (e scramExchange) Next(_ context.Context, challenge []byte) (bool, []byte, error) {
	response, err := e.conversation.Step(string(challenge))
	if err != nil {
		return false, nil, fmt.Errorf("check the broker's SCRAM reply: %w", err)
	}
	return e.conversation.Done(), []byte(response), nil
}
