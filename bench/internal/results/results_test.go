package results

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestRunsReplaceOrExtendASeries(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	key := Key{"events", Ours, RecordsPerSecond}
	for i, run := range []struct {
		extend    bool
		records   int
		add, want []float64
		median    float64
	}{
		{false, 10, []float64{9}, []float64{9}, 9},
		{false, 10, []float64{4, 2}, []float64{4, 2}, 3},
		{true, 10, []float64{7}, []float64{4, 2, 7}, 4},
		{true, 20, []float64{1}, []float64{1}, 1},
	} {
		f, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		f.Extend = run.extend
		for _, value := range run.add {
			f.Add(key, run.records, value)
		}
		if s := f.Get(key.Workload, key.Contender, key.Metric); !slices.Equal(s.Values, run.want) || s.Median() != run.median {
			t.Errorf("run %d: got %v with median %v, want %v with %v", i, s.Values, s.Median(), run.want, run.median)
		}
		if err := f.Save(path); err != nil {
			t.Fatal(err)
		}
	}
}
