package model

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/traffic"
)

func TestThinningKeepsTheEndsTheHighestAndWhatLasted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var trail Trail
	var kept []Mark
	at := int64(0)
	for i := range 2000 {
		mark, lasts := Mark{At: at, Share: traffic.Share(random.IntN(100))}, int64(1000)
		switch i {
		case 500:
			mark.Share, lasts = traffic.All, 1
		case 900:
			mark.Share, lasts = 5000, 3_600_000
		}
		if i == 0 || i == 500 || i == 900 || i == 1999 {
			kept = append(kept, mark)
		}
		trail, at = trail.WithMark(mark), at+lasts
	}
	if len(trail.Marks) != MaxMarks || slices.ContainsFunc(kept, func(mark Mark) bool { return !slices.Contains(trail.Marks, mark) }) {
		t.Errorf("%v lacks some of %v, or is too long", trail.Marks, kept)
	}
}

func TestWindowsWidenAndLoseNoRequest(t *testing.T) {
	const reports = 20_000
	var rates Rates
	for i := range int64(reports) {
		rates = rates.With(Window{From: i * 1000, Until: (i + 1) * 1000, New: 10, NewBad: 1, Old: 90, OldBad: 2})
	}
	sum := Window{}
	for _, w := range rates.Windows {
		if w.From != sum.Until || w.Until-w.From > reports*1000/8 {
			t.Errorf("%+v follows one that ends at %d", w, sum.Until)
		}
		sum = sum.Plus(w)
	}
	if len(rates.Windows) > MaxWindows || sum != (Window{0, reports * 1000, 10 * reports, reports, 90 * reports, 2 * reports}) {
		t.Errorf("%d windows hold %+v", len(rates.Windows), sum)
	}
}

func TestMarksAreReadAsTheyWereStored(t *testing.T) {
	// Redis's clock may be set back.
	trail := Trail{Marks: Marks{{At: 1_800_000_000_000}, {At: 1_800_000_060_000, Share: 1250}, {At: 1_800_000_059_000, Share: traffic.All}}}
	const want = `{"shares":"1800000000000:0 60000:1250 -1000:10000"}`
	if stored, err := json.Marshal(trail); string(stored) != want || err != nil {
		t.Errorf("they are stored as %s (%v)", stored, err)
	}
	var read Trail
	if err := json.Unmarshal([]byte(want), &read); !slices.Equal(read.Marks, trail.Marks) || err != nil {
		t.Errorf("they are read as %v (%v)", read.Marks, err)
	}
	if err := json.Unmarshal([]byte(`{"shares":"1800000000000"}`), &read); err == nil {
		t.Errorf("a mark with no share is read as %v", read.Marks)
	}
}
