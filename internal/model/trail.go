package model

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// These bound a trail, however long its run lasts and however many locations it has.
const (
	MaxMarks    = 48
	MaxWindows  = 32
	MaxRates    = 5
	MaxFindings = 16
	// FullWindow is how many of the new version's requests a window needs before the next begins. Fewer would draw noise.
	FullWindow = 50
)

// Trail is what a run has been through, for people to look back on. No decision rests on it. It is stored apart
// from the header, which every decision compares, and is never changed in place, only replaced.
type Trail struct {
	Marks Marks   `json:"shares,omitempty"`
	Rates []Rates `json:"rates,omitempty"`
	// Findings are the worst that its checks had found when it completed or turned back. Cut means that there were more.
	Findings []Finding `json:"findings,omitempty"`
	Cut      bool      `json:"cut,omitempty"`
}

// Mark is a share that routers reported, from a time in Unix milliseconds until the next mark.
type Mark struct {
	At    int64
	Share traffic.Share
}

// Marks are stored again at each step of a run. So they are one short text: for each, the time since the one before, a colon and the share.
type Marks []Mark

// MarshalText implements encoding.TextMarshaler.
func (marks Marks) MarshalText() ([]byte, error) {
	text, last := make([]byte, 0, markWeight*len(marks)), int64(0)
	for _, mark := range marks {
		text = append(strconv.AppendInt(text, mark.At-last, 10), ':')
		text, last = append(strconv.AppendInt(text, int64(mark.Share), 10), ' '), mark.At
	}
	return bytes.TrimSpace(text), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (marks *Marks) UnmarshalText(text []byte) error {
	var read Marks
	var at int64
	for pair := range strings.FieldsSeq(string(text)) {
		before, after, _ := strings.Cut(pair, ":")
		since, errSince := strconv.ParseInt(before, 10, 64)
		share, errShare := strconv.Atoi(after)
		if err := cmp.Or(errSince, errShare); err != nil {
			return err
		}
		at += since
		read = append(read, Mark{at, traffic.Share(share)})
	}
	*marks = read
	return nil
}

// markWeight is roughly how many bytes one takes.
const markWeight = 12

// weight is Weigh, without a look at each mark.
func (t *Trail) weight() int {
	return markWeight*len(t.Marks) + Weigh(&t.Rates) + Weigh(&t.Findings)
}

// Rates is what one comparison has counted over time.
type Rates struct {
	Check string `json:"check"`
	// Old is the version that it was last compared with. For a percentile, To and Limit are the last of its Latency.
	Old   string        `json:"old,omitempty"`
	To    time.Duration `json:"to,omitempty"`
	Limit time.Duration `json:"limit,omitempty"`
	// Windows come oldest first.
	Windows []Window `json:"windows"`
}

// Window is both versions' requests between two times, in Unix milliseconds.
type Window struct {
	From   int64 `json:"f"`
	Until  int64 `json:"u"`
	New    int64 `json:"n,omitempty"`
	NewBad int64 `json:"nb,omitempty"`
	Old    int64 `json:"o,omitempty"`
	OldBad int64 `json:"ob,omitempty"`
}

// Finding is one check in one location.
type Finding struct {
	Location string              `json:"location"`
	Check    rollout.CheckStatus `json:"check"`
}

// TrailOf returns a run's trail, which is empty if none is kept.
func (a *App) TrailOf(v *Version) Trail {
	if trail := a.Trails[v.Number]; trail != nil && v.Trailed {
		return *trail
	}
	return Trail{}
}

// SetTrail replaces a run's trail. It is for the whole record, and not for a line.
func (a *App) SetTrail(v *Version, trail Trail) { a.Trails[v.Number], v.Trailed = &trail, true }

// WithMark returns the trail with one more mark. A full one drops the mark that changes its outline least,
// but never the first, the last or the highest.
func (t Trail) WithMark(mark Mark) Trail {
	marks := slices.Concat(t.Marks, Marks{mark})
	if len(marks) > MaxMarks {
		highest := cheapest(0, len(marks), func(i int) int64 { return -int64(marks[i].Share) })
		i := cheapest(1, len(marks)-1, func(i int) int64 {
			if i == highest {
				return math.MaxInt64
			}
			rise := int64(marks[i].Share - marks[i-1].Share)
			return max(rise, -rise) * (marks[i+1].At - marks[i].At)
		})
		marks = slices.Delete(marks, i, i+1)
	}
	t.Marks = marks
	return t
}

// With returns the rates with some more requests. Windows grow with the time that all of them cover.
func (r Rates) With(more Window) Rates {
	all := slices.Clone(r.Windows)
	if len(all) == 0 {
		r.Windows = []Window{more}
		return r
	}
	last := &all[len(all)-1]
	if last.New < FullWindow || last.Until-last.From < max(time.Second.Milliseconds(), (more.Until-all[0].From)/MaxWindows) {
		*last = last.Plus(more)
	} else {
		more.From = max(more.From, last.Until) // Locations report at different times.
		all = append(all, more)
	}
	if len(all) > MaxWindows {
		i := cheapest(0, len(all)-2, func(i int) int64 { return all[i+1].Until - all[i].From })
		all = slices.Replace(all, i, i+2, all[i].Plus(all[i+1]))
	}
	r.Windows = all
	return r
}

// Plus joins a window with a later one.
func (w Window) Plus(later Window) Window {
	return Window{w.From, later.Until, w.New + later.New, w.NewBad + later.NewBad, w.Old + later.Old, w.OldBad + later.OldBad}
}

// cheapest returns the first index in a range that costs least.
func cheapest(from, to int, cost func(int) int64) int {
	best := from
	for i := from + 1; i < to; i++ {
		if cost(i) < cost(best) {
			best = i
		}
	}
	return best
}
