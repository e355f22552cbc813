//go:build integration

package deploy

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const chart = "helm/dedupconsumer"

// awkward is what Helm would respell or expand if it took the configuration for values.
const awkward = "\ufeffkafka: {brokers: [\"${BROKER}\"]}\r\ntopics: {input: events}\r\n# {{ .Release.Name }}\r\n" +
	"stages:\r\n- name: flood\r\n  rate_limit: {max: 10000000, window: 1m, overrides: {007: 1, no: 2, Zoë: 3}}\r\n"

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// render lints the chart and returns its manifests by kind.
func render(t *testing.T, values ...string) map[string]string {
	t.Helper()
	values = append(values, "--set", "image=dedupconsumer:test", "--set-file", "config="+write(t, "dedup.yaml", awkward))
	run(t, "helm", append([]string{"lint", "--strict", chart}, values...)...)
	manifests := map[string]string{}
	for manifest := range strings.SplitSeq(run(t, "helm", append([]string{"template", "spam", chart}, values...)...), "\n---\n") {
		var head struct{ Kind string }
		decode(t, manifest, &head)
		manifests[head.Kind] = manifest
	}
	return manifests
}

func TestChartWithDefaults(t *testing.T) {
	manifests := render(t)
	if kinds := slices.Sorted(maps.Keys(manifests)); !slices.Equal(kinds, []string{"ConfigMap", "PodDisruptionBudget", "Service", "StatefulSet"}) {
		t.Fatalf("rendered %v", kinds)
	}
	var configMap struct{ Data map[string]string }
	decode(t, manifests["ConfigMap"], &configMap)
	t.Setenv("BROKER", "kafka:9092")
	stage := parse(t, configMap.Data["dedup.yaml"]).Rules.Stages[0]
	if stage.Max != 10_000_000 || !maps.Equal(stage.Overrides, map[string]int{"007": 1, "no": 2, "Zoë": 3}) {
		t.Errorf("the configuration changed on its way: %+v", stage)
	}
	expectIn(t, manifests["StatefulSet"], "replicas: 2", "--instance-id=$(POD_NAME)", "fieldPath: metadata.name", "/healthz", "/readyz", "limits:")
}

func TestChartWithEverything(t *testing.T) {
	manifests := render(t, "--set-file", "alerts.rules=prometheus/alerts.yaml", "--values", write(t, "values.yaml", `
secrets: {env: kafka-login, files: kafka-certificates}
env: [{name: BROKER, value: "kafka:9092"}]
imagePullSecrets: [{name: pull}]
podMonitor: {enabled: true, labels: {release: monitoring}}
alerts: {labels: {release: monitoring}}
autoscaling: {enabled: true, prometheusURL: "http://prometheus:9090"}
serviceAccountName: msk
podAnnotations: {a: b}
podLabels: {c: d}
nodeSelector: {e: f}
tolerations: [{key: g, operator: Exists}]
`))
	expectIn(t, manifests["StatefulSet"], `secretRef: {name: "kafka-login"}`, `secretName: "kafka-certificates"`, `serviceAccountName: "msk"`, "name: BROKER")
	if strings.Contains(manifests["StatefulSet"], "replicas:") {
		t.Error("each upgrade would undo the autoscaler's count")
	}
	expectIn(t, manifests["ScaledObject"], `threshold: "1000000"`, "name: spam-dedupconsumer}")
	expectIn(t, manifests["PodMonitor"], "release: monitoring")
	expectIn(t, manifests["PrometheusRule"], "\n  groups:", "{{ $labels.group }}")
}

func TestChartSaysWhatIsMissing(t *testing.T) {
	for values, want := range map[string]string{
		"image=i":                "config is required",
		"config=c":               "image is required",
		"image=i,config.group=g": "config must be the text",
		"image=i,config=c,autoscaling.enabled=true": "prometheusURL is required",
	} {
		if out, err := exec.Command("helm", "template", chart, "--set", values).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("with %s: %v\n%s", values, err, out)
		}
	}
}

func expectIn(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%s is missing from:\n%s", want, text)
		}
	}
}
