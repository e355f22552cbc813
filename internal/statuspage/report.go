package statuspage

import (
	"time"

	"github.com/dedupconsumer/dedupconsumer/internal/consumer"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// rateSamples is how many seconds the rates in figures are averaged over.
const rateSamples = 5

// report is status.json. It serves the page alone, and may change with it.
// Durations are in seconds, and rates per second.
type report struct {
	Group    string  `json:"group"`
	Instance string  `json:"instance"`
	Version  string  `json:"version"`
	Input    string  `json:"input"`
	Accepted string  `json:"accepted"`
	Rejected string  `json:"rejected"`
	Uptime   float64 `json:"uptime"`
	Serving  bool    `json:"serving"`
	Stuck    bool    `json:"stuck"`

	MemoryLimit int64 `json:"memoryLimit"`
	Late        int64 `json:"late"`
	Aborts      int64 `json:"aborts"`
	Rebalances  int64 `json:"rebalances"`

	Verdicts   []verdictRow   `json:"verdicts"`
	Stages     []stageRow     `json:"stages"`
	Partitions []partitionRow `json:"partitions"`
	Offenders  []offenderRow  `json:"offenders"`
	Drops      []dropRow      `json:"drops"`
	Hidden     string         `json:"hidden"` // why users and details are left out, if they are
}

type verdictRow struct {
	Name    string    `json:"name"`
	Total   int64     `json:"total"`
	Rate    float64   `json:"rate"`
	History []float32 `json:"history"` // a rate for each second, oldest first
}

type stageRow struct {
	Name       string  `json:"name"`
	Kind       string  `json:"kind"`
	Max        int     `json:"max"`
	Shadow     bool    `json:"shadow"`
	Window     float64 `json:"window"`
	RealWindow float64 `json:"realWindow"`
	Caught     int64   `json:"caught"` // dropped, or marked by a shadow
	Rate       float64 `json:"rate"`
	Unique     int64   `json:"unique"`
	Entries    int64   `json:"entries"`
	Bytes      int64   `json:"bytes"`
}

type partitionRow struct {
	Name     string         `json:"name"`
	Phase    consumer.Phase `json:"phase"`
	Why      string         `json:"why"`
	Lag      int64          `json:"lag"`
	Progress float64        `json:"progress"`
	Bytes    int64          `json:"bytes"`
}

type offenderRow struct {
	User   string `json:"user"`
	Reason string `json:"reason"`
	Stage  string `json:"stage"`
	Drops  int    `json:"drops"`
}

type dropRow struct {
	Age    float64 `json:"age"`
	Reason string  `json:"reason"`
	Stage  string  `json:"stage"`
	Source string  `json:"source"`
	User   string  `json:"user"`
	Detail string  `json:"detail"`
}

func (p *Page) report(now time.Time, hidden string) report {
	status := p.status()
	r := report{
		Group: p.cfg.Group, Instance: p.cfg.InstanceID, Version: p.version,
		Input: p.cfg.Topics.Input, Accepted: p.cfg.Topics.Accepted, Rejected: p.cfg.Topics.Rejected,
		Uptime: now.Sub(p.started).Seconds(), Serving: status.Serving, Stuck: status.Stuck(),
		MemoryLimit: p.cfg.MaxMemory, Late: status.Tally.Late, Aborts: status.Aborts, Rebalances: status.Rebalances,
		Partitions: []partitionRow{}, Offenders: []offenderRow{}, Drops: []dropRow{}, Hidden: hidden,
	}
	for _, held := range status.Partitions {
		r.Partitions = append(r.Partitions, partitionRow{held.String(), held.Phase, legible(held.Why), held.Lag, held.Progress, held.Bytes})
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	r.Verdicts, r.Stages = p.verdictRows(&status), p.stageRows(&status)
	// Details quote records, and even a user's own limit can tell who it is.
	private := legible
	if hidden != "" {
		private = func(string) string { return "" }
	}
	for _, o := range p.offenders.top(now) {
		r.Offenders = append(r.Offenders, offenderRow{private(o.user), causeName(o.reason), o.stage, o.drops})
	}
	for _, d := range p.recent.newestFirst() {
		r.Drops = append(r.Drops, dropRow{now.Sub(d.At).Seconds(), causeName(d.Reason), d.Stage, d.Source, private(d.User), private(d.Detail)})
	}
	return r
}

// causeName allows for an accepted record, which is listed only if a shadow stage marked it.
func causeName(reason pipeline.Reason) string {
	if reason == pipeline.Accepted {
		return "shadow"
	}
	return reason.String()
}

func (p *Page) verdictRows(status *consumer.Status) (rows []verdictRow) {
	for reason, total := range status.Tally.Records {
		count := func(t *consumer.Tally) int64 { return t.Records[reason] }
		row := verdictRow{Name: pipeline.Reason(reason).String(), Total: total, Rate: p.recentRate(count), History: []float32{}}
		for i := 1; i < len(p.history); i++ {
			row.History = append(row.History, float32(rate(&p.history[i-1], &p.history[i], count)))
		}
		rows = append(rows, row)
	}
	return rows
}

func (p *Page) stageRows(status *consumer.Status) (rows []stageRow) {
	for i, stage := range p.cfg.Rules.Stages {
		caught := func(t *consumer.Tally) int64 { return t.Stages[i].Caught() }
		held := status.Stages[i]
		rows = append(rows, stageRow{
			Name: stage.Name, Kind: stage.Kind.String(), Max: stage.Max, Shadow: stage.Shadow,
			Window: stage.Window.Seconds(), RealWindow: held.Window.Seconds(),
			Caught: caught(&status.Tally), Rate: p.recentRate(caught), Unique: held.Unique, Entries: held.Entries, Bytes: held.Bytes,
		})
	}
	return rows
}

func (p *Page) recentRate(count func(*consumer.Tally) int64) float64 {
	last := len(p.history) - 1
	if last < 1 {
		return 0
	}
	return rate(&p.history[max(last-rateSamples, 0)], &p.history[last], count)
}

// rate allows for two samples that follow each other at once, as they do after a stall.
func rate(from, to *sample, count func(*consumer.Tally) int64) float64 {
	return float64(count(&to.tally)-count(&from.tally)) / max(to.at.Sub(from.at), sampleEvery/2).Seconds()
}
