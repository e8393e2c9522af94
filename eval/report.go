package eval

import (
	"slices"
	"time"

	"github.com/gyregraph/gyre/chat"
)

// A Status says how a case's run ended.
type Status string

// The statuses. A case that is not done scores 0 with every scorer that applies to it.
const (
	Done    Status = "done"
	Failed  Status = "failed"
	Paused  Status = "paused"  // for an answer, at a breakpoint or in a sleep
	Running Status = "running" // only in an evaluation that is not finished
)

// A Result is what became of one case.
type Result struct {
	Case Case `json:"case"`
	// Thread is the id of the thread that the case ran on.
	Thread string `json:"thread"`
	Status Status `json:"status"`
	// Error says why the run failed, or what it waits for.
	Error  string `json:"error,omitempty"`
	Answer string `json:"answer,omitempty"`
	// Scores has the score of each scorer that applies, by its name.
	Scores map[string]Score `json:"scores,omitempty"`
	// Latency is how long the graph ran.
	Latency time.Duration `json:"latency_ns"`
	// Spent is what the graph's models used, and Scoring what those of the scorers did.
	Spent   Spending `json:"spent"`
	Scoring Spending `json:"scoring"`
}

// Spending counts model calls at any depth, failed ones included.
type Spending struct {
	Calls int        `json:"calls"`
	Usage chat.Usage `json:"usage"`
	// Cost is in the currency of the prices. It leaves out the Unpriced calls, whose models have none.
	Cost     float64 `json:"cost"`
	Unpriced int     `json:"unpriced,omitzero"`
}

func (s *Spending) add(more Spending) {
	s.Calls += more.Calls
	s.Usage = s.Usage.Add(more.Usage)
	s.Cost += more.Cost
	s.Unpriced += more.Unpriced
}

// A Report tells of an evaluation, which is one run of a graph over a dataset.
type Report struct {
	Name    string    `json:"name"`
	Graph   string    `json:"graph"`
	Started time.Time `json:"started"`
	// Finished is zero until every case has a result.
	Finished time.Time `json:"finished,omitzero"`
	// Cases is the size of the dataset.
	Cases   int     `json:"cases"`
	Summary Summary `json:"summary"`
	// Results are in the dataset's order. [List] leaves them out.
	Results []Result `json:"results,omitempty"`
}

// A Summary adds up the results of the cases that have ended.
type Summary struct {
	Done   int `json:"done"`
	Failed int `json:"failed"`
	Paused int `json:"paused"`
	// Scores has an entry for each scorer that applies to some case, by its name.
	Scores map[string]Mean `json:"scores"`
	// Median and P95 are latencies of the cases that are done.
	Median  time.Duration `json:"median_ns"`
	P95     time.Duration `json:"p95_ns"`
	Spent   Spending      `json:"spent"`
	Scoring Spending      `json:"scoring"`
}

// A Mean is a scorer's average over the cases that it applies to.
type Mean struct {
	Value float64 `json:"value"`
	Cases int     `json:"cases"`
	// Failed counts the cases in which the scorer itself failed.
	Failed int `json:"failed,omitzero"`
}

func summarize(results []Result) Summary {
	s := Summary{Scores: map[string]Mean{}}
	var latencies []time.Duration
	for _, r := range results {
		switch r.Status {
		case Done:
			s.Done++
			latencies = append(latencies, r.Latency)
		case Failed:
			s.Failed++
		case Paused:
			s.Paused++
		case Running:
			continue
		}
		s.Spent.add(r.Spent)
		s.Scoring.add(r.Scoring)
		for name, score := range r.Scores {
			sum := s.Scores[name]
			sum.Value += score.Value
			sum.Cases++
			if score.Failed {
				sum.Failed++
			}
			s.Scores[name] = sum
		}
	}
	for name, mean := range s.Scores {
		mean.Value /= float64(mean.Cases)
		s.Scores[name] = mean
	}
	slices.Sort(latencies)
	s.Median = percentile(latencies, 50)
	s.P95 = percentile(latencies, 95)
	return s
}

// percentile returns the least value that p percent of the sorted values don't exceed.
func percentile(sorted []time.Duration, p int) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)*p+99)/100-1]
}
