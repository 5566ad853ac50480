package judge

import (
	"fmt"
	"math"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// minWindow is the fewest requests, of both sides together, that are bet on. Smaller windows would cut bursts up.
	minWindow = 50
	// warmWindows must have been seen before an estimate of the dispersion is used.
	warmWindows = 4
	// warmSteps times minRequests must have been compared before the first pass.
	warmSteps = 4
	// maxStretch bounds how many times longer bursts make that.
	maxStretch = 3
	// mounting is the wealth, with no allowance for bursts, from which a step waits to see what comes of it.
	mounting = 1.5
	// ceilingBad sets how far back the ceiling looks: over as many requests as would hold this many bad ones at it.
	ceilingBad = 25
	// ceilingLeast is how many recent requests it takes to call a side broken.
	ceilingLeast = 10
)

// Comparer judges a compare check, which has its defaults.
type Comparer struct {
	Check   rollout.CompareCheck
	Order   model.CompareOrder
	Version string
	// Inherited means that the version's counters may begin with another's requests.
	Inherited bool
	// At is when the counters were read. It only serves to say how long a wait will be.
	At time.Time
}

// Unread returns the evidence after a look that brought no counters. All that was counted is kept.
func Unread(before model.Evidence, why Finding, at time.Time) model.Evidence {
	after := Rules{}.Next(before, Measurement{Findings: []Finding{why}, At: at})
	after.Summary, after.Comparison = before.Summary, before.Comparison
	return after
}

// Next returns the evidence after a reading of both sides' counters, and leaves its argument as it was.
func (c Comparer) Next(before model.Evidence, newer, older model.Counts) model.Evidence {
	if before.Verdict == rollout.VerdictFail {
		return before
	}
	var s model.Comparison
	if before.Comparison != nil {
		s = *before.Comparison
	}
	c.count(&s, newer, older)
	c.bet(&s)
	verdict, why := c.verdict(&s)
	after := model.Evidence{Verdict: verdict, Summary: c.numbers(&s), Comparison: &s}
	if verdict != rollout.VerdictPass {
		after.Errors = []string{after.Summary + "; " + why}
	}
	return after
}

func (c Comparer) count(s *model.Comparison, newer, older model.Counts) {
	if !s.NewSide.Read && !c.Inherited {
		// The version was given these too, but there is nothing of the same time to compare them with.
		s.New = rollout.Tally{Requests: int64(newer.Requests), Bad: int64(min(newer.Bad, newer.Requests))}
	}
	s.New.Version = c.Version
	if s.Against != c.Order.Old {
		s.Against, s.OldSide, s.Bursts.Previous = c.Order.Old, model.ComparedSide{}, model.Counts{}
		s.Rise = model.Rise{Before: latest(older)}
	}
	memory := ceilingBad / c.ceiling()
	fresh := advance(&s.NewSide, &s.New, newer, memory)
	var others model.Counts
	if s.Against != "" {
		if s.Old.Version != s.Against {
			s.Old = rollout.Tally{Version: s.Against}
		}
		others = advance(&s.OldSide, &s.Old, older, memory)
	}
	if s.Step.Begun {
		s.Step.Counts = sum(s.Step.Counts, fresh)
	}
	s.Step.Begun, s.Step.Pace = true, paced(s.Step.Pace, c.At, fresh.Requests, others.Requests)
}

// bet closes the open window, if it is full enough. That depends on no window's outcome.
func (c Comparer) bet(s *model.Comparison) {
	newer, older := s.NewSide.Open, s.OldSide.Open
	if c.bothBroken(s) {
		s.Step.Counts, s.OpenInOutage = model.Counts{}, true // An outage says nothing for the version.
	}
	switch {
	case newer.Requests == 0:
		return
	case s.Against == "":
		c.betAlone(s, newer)
	case older.Requests == 0 || newer.Requests+older.Requests < minWindow:
		return
	case s.OpenInOutage:
		c.betInOutage(s, newer, older)
	default:
		t := c.tolerance()
		s.Windows++
		s.Judged += newer.Requests
		s.Bursts, s.NewBursts = withWindow(s.Bursts, older), withWindow(s.NewBursts, newer)
		s.Rise = t.withRise(s.Rise, newer, older)
		won := t.bet(model.Bets{}, worseGrid, newer, older)
		s.Worse, s.Step.Worse = plus(restake(s.Worse, s.Windows, c.dispersion(s)), won), plus(s.Step.Worse, won)
		s.Within = t.bet(s.Within, withinGrid, newer, older)
	}
	s.NewSide.Open, s.OldSide.Open, s.OpenInOutage = model.Counts{}, model.Counts{}, false
}

// A standing is what the counts show of a version that has an old one beside it.
type standing int

const (
	asGood standing = iota
	worse
	worseInOutage
	inOutage
	tookOverErrors
	notReady
	lacksOld
	warmingUp
	looksWorse
	notShownWithin
)

func (c Comparer) standing(s *model.Comparison) standing {
	dispersion := c.dispersion(s)
	beyond := c.windowsToWarm(s) == 0 && !c.tooFewTimed(s) && logWorse(s.Worse, dispersion) >= c.sound()
	switch {
	case s.Outages > 0 && s.Outage >= c.sound():
		return worseInOutage
	case c.bothBroken(s):
		return inOutage
	case beyond && errorsMoved(s.Rise, dispersion):
		return tookOverErrors
	case beyond:
		return worse
	case s.Step.Requests < float64(*c.Check.MinRequests) || c.overCeiling(s.NewSide):
		return notReady
	case s.NewSide.Open.Requests >= minWindow:
		return lacksOld
	case c.windowsToWarm(s) > 0 || s.Judged < c.warmUp(s):
		return warmingUp
	case max(logWealth(s.Worse, 1), logWealth(s.Step.Worse, 1)) >= math.Log(mounting):
		return looksWorse
	case c.Check.RequirePass && logWealth(s.Within, dispersion) < -math.Log(*c.Check.Alpha):
		return notShownWithin
	}
	return asGood
}

func (c Comparer) verdict(s *model.Comparison) (_ rollout.Verdict, why string) {
	if s.Against == "" {
		return c.verdictAlone(s)
	}
	switch c.standing(s) {
	case asGood:
		return rollout.VerdictPass, ""
	case worse:
		if p := c.Check.Percentile; p != 0 {
			return rollout.VerdictFail, fmt.Sprintf("so %s's p%v is more than the %v times %s's that is allowed", c.Version, p, *c.Check.Ratio, s.Against)
		}
		return rollout.VerdictFail, fmt.Sprintf("that is more than the %v times %s's rate plus %v that is allowed%s", *c.Check.Ratio, s.Against, *c.Check.Margin, c.unlessOneClient(s))
	case worseInOutage:
		return rollout.VerdictFail, fmt.Sprintf("both are over the ceiling of %v, but %s is clearly worse: lately %s against %s", *c.Check.Ceiling, c.Version, recently(s.NewSide), recently(s.OldSide))
	case inOutage:
		return rollout.VerdictError, fmt.Sprintf("both are now over the ceiling of %v, which is not held against %s unless it stays clearly worse: look for a cause that they share", *c.Check.Ceiling, c.Version)
	case tookOverErrors:
		why = c.tookOver(s)
	case notReady:
		why = c.unready(s)
	case lacksOld:
		why = fmt.Sprintf("waiting for requests to %s to compare with", s.Against)
	case warmingUp:
		why = c.warming(s) + c.outlook(s)
	case looksWorse:
		why = fmt.Sprintf("%s looks worse, and more requests will tell whether that is chance", c.Version)
	case notShownWithin:
		why = fmt.Sprintf("waiting for enough requests to show that %s is within its tolerance, as requirePass asks", c.Version)
	}
	return rollout.VerdictNoData, why
}

// unready says what keeps a version from passing a step, whatever it is compared with, or "".
func (c Comparer) unready(s *model.Comparison) string {
	switch least := float64(*c.Check.MinRequests); {
	case s.Step.Requests < least:
		return fmt.Sprintf("waiting for %.0f requests to %s at this step, of which it has had %.0f", least, c.Version, s.Step.Requests) + c.outlook(s)
	case c.overCeiling(s.NewSide):
		return fmt.Sprintf("waiting, since %s is lately at %s and the ceiling is %v", c.Version, recently(s.NewSide), *c.Check.Ceiling)
	}
	return ""
}

// sound is the logarithm of the wealth at which a test has found what it bets on.
func (c Comparer) sound() float64 {
	return math.Log((1 + reserve + outageReserve) * float64(max(1, c.Order.Among)) / *c.Check.Alpha)
}

func (c Comparer) dispersion(s *model.Comparison) float64 {
	if c.Check.Dispersion != nil {
		return *c.Check.Dispersion
	}
	return sharedBurstSize(s.Bursts, s.NewBursts)
}

// windowsToWarm is how many more windows it takes to estimate the dispersion.
func (c Comparer) windowsToWarm(s *model.Comparison) int {
	if c.Check.Dispersion != nil {
		return 0
	}
	return max(0, c.windowsInWarmUp()-s.Windows)
}

// warmUp is how many of the new version's requests must have been compared before a pass. Between bursts a bad
// version looks good for longer. Only bursts that were seen count, so a service with no errors does not wait for them.
func (c Comparer) warmUp(s *model.Comparison) float64 {
	seen := min(c.dispersion(s), (s.Bursts.Sum+s.NewBursts.Sum)/max(1, s.Bursts.Pairs+s.NewBursts.Pairs))
	return warmSteps * float64(*c.Check.MinRequests) * min(max(1, seen), maxStretch)
}

func (c Comparer) tolerance() tolerance {
	return tolerance{ratio: countRatio(c.Check), margin: float64(*c.Check.Margin) / 100}
}

// Allowed is the part of bad requests that a check tolerates in the new version, beside the old version's part.
func Allowed(check rollout.CompareCheck, old float64) float64 {
	t := Comparer{Check: check}.tolerance()
	return t.ratio*max(old, tailOf(check)) + t.margin
}

func (c Comparer) ceiling() float64 { return float64(*c.Check.Ceiling) / 100 }

func (c Comparer) overCeiling(side model.ComparedSide) bool {
	return side.Recent.Bad > 0 && side.Recent.Bad >= c.ceiling()*side.Recent.Requests
}

func (c Comparer) bothBroken(s *model.Comparison) bool {
	return c.overCeiling(s.NewSide) && c.overCeiling(s.OldSide) && min(s.NewSide.Recent.Requests, s.OldSide.Recent.Requests) >= ceilingLeast
}

// numbers gives both sides' totals.
func (c Comparer) numbers(s *model.Comparison) string {
	if s.New.Requests+s.Old.Requests == 0 {
		return "no requests have been counted"
	}
	bad := "bad"
	if router := c.Check.Router; router != nil && router.SlowerThan > 0 {
		bad = fmt.Sprintf("slower than %v", router.SlowerThan)
	} else if c.Check.SlowerThan > 0 {
		bad = fmt.Sprintf("slower than %v", c.Check.SlowerThan)
	} else if c.Check.Percentile != 0 {
		bad = fmt.Sprintf("beyond what its p%v may be", c.Check.Percentile)
	}
	text := fmt.Sprintf("%s had %d of %d requests %s (%s)", c.Version, s.New.Bad, s.New.Requests, bad, percentOf(s.New.Bad, s.New.Requests))
	if s.Against == "" && s.Old.Requests == 0 {
		return text + ", with no older version to compare with"
	}
	return text + fmt.Sprintf(", and %s had %d of %d (%s)", s.Old.Version, s.Old.Bad, s.Old.Requests, percentOf(s.Old.Bad, s.Old.Requests))
}

func recently(side model.ComparedSide) rollout.Percent {
	return percentOf(side.Recent.Bad, side.Recent.Requests)
}

func percentOf[N int | int64 | float64](part, whole N) rollout.Percent {
	if whole == 0 {
		return 0
	}
	return rollout.Percent(math.Round(10000*float64(part)/float64(whole)) / 100)
}
