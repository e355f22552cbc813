package security_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/dedupconsumer/dedupconsumer/internal/security"
	"github.com/dedupconsumer/dedupconsumer/internal/testbroker"
)

const (
	madeUpKeyID = "MADEUPKEYID"
	region      = "eu-west-1"
)

// useMadeUpKeys leaves the AWS SDK nothing but static keys: none of this
// machine's settings, and no instance metadata.
func useMadeUpKeys(t *testing.T, secretKey string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_ACCESS_KEY_ID", madeUpKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
}

// mockMSK returns a broker that checks AWS_MSK_IAM logins against one key.
func mockMSK(t *testing.T) *testbroker.Broker {
	broker := testbroker.Embedded(t)
	broker.Fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	broker.Fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.Fake.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		var login map[string]string
		if json.Unmarshal(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, &login) != nil ||
			login["version"] != "2020_10_22" || login["x-amz-signature"] != expectedSignature(login) {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	return broker
}

// expectedSignature works out Signature Version 4 without the SDK.
func expectedSignature(login map[string]string) string {
	const algorithm = "AWS4-HMAC-SHA256"
	date := login["x-amz-date"]
	scope := fmt.Sprintf("%.8s/%s/kafka-cluster/aws4_request", date, region)
	query := url.Values{
		"Action":              {"kafka-cluster:Connect"},
		"X-Amz-Algorithm":     {algorithm},
		"X-Amz-Credential":    {madeUpKeyID + "/" + scope},
		"X-Amz-Date":          {date},
		"X-Amz-Expires":       {login["x-amz-expires"]},
		"X-Amz-SignedHeaders": {"host"},
	}
	request := fmt.Appendf(nil, "GET\n/\n%s\nhost:127.0.0.1\n\nhost\n%x", query.Encode(), sha256.Sum256(nil))
	toSign := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, date, scope, sha256.Sum256(request))

	key := []byte("AWS4" + password)
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

func TestMSKIAM(t *testing.T) {
	broker := mockMSK(t)
	settings := security.SASL{Mechanism: security.AWSMSKIAM, Region: region}

	useMadeUpKeys(t, password)
	if err := logIn(t, broker, must(settings.Build(t.Context()))); err != nil {
		t.Errorf("with the right key: %v", err)
	}

	useMadeUpKeys(t, wrong)
	wantRefusal(t, logIn(t, broker, must(settings.Build(t.Context()))))
}

func TestMSKIAMRegion(t *testing.T) {
	useMadeUpKeys(t, password)
	settings := security.SASL{Mechanism: security.AWSMSKIAM}
	_, err := settings.Build(t.Context())
	wantError(t, err, "needs a region")

	t.Setenv("AWS_REGION", region)
	if err := logIn(t, mockMSK(t), must(settings.Build(t.Context()))); err != nil {
		t.Errorf("with the region from the environment: %v", err)
	}
}
