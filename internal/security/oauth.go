package security

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// What RFC 7628 allows in an extension.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[\x20-\x7e\t\r\n]+$`)
)

// errorCode matches a code such as invalid_client, which is safe to print.
var errorCode = regexp.MustCompile(`^\w{1,64}$`)

func (s SASL) validateOAuth() error {
	endpoint, err := url.Parse(s.TokenURL)
	if err != nil || endpoint.Host == "" || (endpoint.Scheme != "https" && endpoint.Scheme != "http") {
		return fmt.Errorf("%s needs a token_url that starts with https:// or http://", OAuthBearer)
	}
	if s.ClientID == "" {
		return fmt.Errorf("%s needs a client_id", OAuthBearer)
	}
	for name, value := range s.Extensions {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(value) {
			return fmt.Errorf("extension %q needs a name of letters only, other than auth, and a value of printable ASCII", name)
		}
	}
	return s.clientSecret().validate()
}

// oauthLogin is OAUTHBEARER (RFC 7628). All connections share one token, which
// is replaced shortly before it expires.
type oauthLogin struct {
	settings SASL

	mu    sync.Mutex
	token *oauth2.Token
}

func (*oauthLogin) Name() string { return "OAUTHBEARER" }

func (o *oauthLogin) Start(ctx context.Context) (sasl.StateMachine, []byte, error) {
	token, err := o.accessToken(ctx)
	if err != nil {
		return nil, nil, err
	}
	message := fmt.Appendf(nil, "n,,\x01auth=Bearer %s\x01", token)
	for _, name := range slices.Sorted(maps.Keys(o.settings.Extensions)) {
		message = fmt.Appendf(message, "%s=%s\x01", name, o.settings.Extensions[name])
	}
	return o, append(message, 1), nil
}

// Next reads the broker's answer, which is empty unless it refuses the token.
func (o *oauthLogin) Next(_ context.Context, challenge []byte) (bool, []byte, error) {
	if len(challenge) == 0 {
		return true, nil, nil
	}
	o.mu.Lock()
	o.token = nil // It may have been revoked, or its signing key retired.
	o.mu.Unlock()
	return false, nil, refusal("the broker refused the token: " + brokerStatus(challenge))
}

// brokerStatus picks the reason out of the JSON with which a broker refuses a token.
func brokerStatus(challenge []byte) string {
	var answer struct{ Status string }
	if json.Unmarshal(challenge, &answer) != nil || !errorCode.MatchString(answer.Status) {
		return "no reason given"
	}
	return answer.Status
}

// refusal is a failed login in our own words.
type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) Unwrap() error { return kafka.SASLAuthenticationFailed }

func (o *oauthLogin) accessToken(ctx context.Context) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A token that came without a lifetime still has one, so it is used once.
	if o.token.Valid() && !o.token.Expiry.IsZero() {
		return o.token.AccessToken, nil
	}
	clientSecret, err := o.settings.clientSecret().read()
	if err != nil {
		return "", err
	}
	grant := clientcredentials.Config{
		TokenURL:     o.settings.TokenURL,
		ClientID:     o.settings.ClientID,
		ClientSecret: clientSecret,
		Scopes:       o.settings.Scopes,
	}
	if o.token, err = grant.Token(ctx); err != nil {
		return "", tokenError(err)
	}
	return o.token.AccessToken, nil
}

// tokenError leaves out the body of the endpoint's reply, which may echo the
// request. A refusal counts as a failed login; anything else may pass.
func tokenError(err error) error {
	reply, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		// Not wrapped: the endpoint's TLS or network trouble is not the broker's.
		return fmt.Errorf("get a token from token_url: %s", err.Error())
	}
	status := reply.Response.StatusCode
	message := fmt.Sprintf("token_url answered %d %s", status, http.StatusText(status))
	if errorCode.MatchString(reply.ErrorCode) {
		message += " (" + reply.ErrorCode + ")"
	}
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return errors.New(message)
	}
	return refusal(message)
}
