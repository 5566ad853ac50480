package judge

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

func prover(share, before traffic.Share) Prover {
	return Prover{Version: "v2", Order: model.ProofOrder{Header: "X-Version", Share: share, Before: before}}
}

// With -v this prints the table that docs/evidence.md quotes from. Its columns are the wanted share, that of the
// step before, the real one, the part of the attempts that passed and that found a mismatch, and their median of requests.
func TestSimulatedProofs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		share, before traffic.Share
		real          float64
	}{
		{100, 0, .01}, {100, 0, 0}, {100, 0, withOdds(.01, .5)}, {100, 0, withOdds(.01, 2)},
		{1000, 100, .1}, {1000, 100, 0}, {1000, 100, withOdds(.1, .5)}, {1000, 100, withOdds(.1, 2)},
		{5000, 4000, .5}, {5000, 4000, .4}, {5000, 4000, withOdds(.5, 2)},
		{10000, 5000, 1}, {10000, 5000, .5}, {10000, 5000, .95},
	} {
		p, random := prover(c.share, c.before), rand.New(rand.NewPCG(6, uint64(c.share)))
		var passes, mismatches float64
		var requests stops
		for range simulatedRuns {
			s := p.Resume(model.Evidence{})
			for !p.Done(s) {
				ours := binomial(random, ProofBatch, c.real)
				s.Ours, s.Others = s.Ours+ours, s.Others+ProofBatch-ours
			}
			if e := p.Next(model.Evidence{}, s); e.Verdict == rollout.VerdictPass {
				passes += 100.0 / simulatedRuns
			} else if e.Mismatch {
				mismatches += 100.0 / simulatedRuns
			}
			requests = append(requests, float64(sent(s)))
		}
		t.Logf("| %v | %v | %v | %.1f%% | %.1f%% | %.0f |", c.share, c.before, percentOf(c.real, 1), passes, mismatches, requests.median())
		// The bounds are 0.1% and 1%, with room for the error of so many runs.
		if right := c.real == fraction(c.share); right && (passes < 97 || mismatches > 0.45) || !right && (passes > 2 || mismatches < 90) {
			t.Errorf("%+v: %.2f%% passes and %.2f%% mismatches", c, passes, mismatches)
		}
	}
}

func TestAnAttemptGoesOnFromItsCounts(t *testing.T) {
	p := prover(1000, 0)
	wrong := p.Next(model.Evidence{}, model.ProofSample{Share: 1000, Others: 131})
	if !wrong.Mismatch || wrong.Summary != "v2 answered 0 of 131 requests (0%), not 10%" || wrong.Sample != nil {
		t.Fatalf("got %+v", wrong)
	}
	part := model.ProofSample{Share: 1000, Ours: 1, Others: 7}
	going := p.Next(wrong, part)
	if !going.Mismatch || p.Resume(going) != part || ProofInterval(going, time.Second) != time.Second {
		t.Errorf("an unfinished attempt gave %+v", going)
	}
	if s := prover(5000, 1000).Resume(going); sent(s) != 0 {
		t.Errorf("counts of another share were kept: %+v", s)
	}
	part.Spent = maxProofTime
	if ended := p.Next(going, part); ended.Verdict != rollout.VerdictNoData || ended.Sample != nil || ProofInterval(ended, time.Second) != 2*time.Second {
		t.Errorf("an attempt out of time gave %+v", ended)
	}
	if wait := ProofInterval(model.Evidence{Streak: 1000}, 2*time.Second); wait != 30*time.Second {
		t.Errorf("the longest wait is %v", wait)
	}
}
