package intake

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

// rig names each request "app:what". One that ends in "abort" is a take-back.
type rig struct {
	*Backlog
	names []string
}

var body = make([]byte, 500_000)

func newRig() *rig {
	r := &rig{Backlog: New(model.Cursor{})}
	r.ReachedEnd()
	return r
}

func (r *rig) send(size int, names ...string) {
	for _, name := range names {
		app, _, _ := strings.Cut(name, ":")
		r.names = append(r.names, name)
		r.Add(model.Incoming{At: model.Cursor{Sequence: uint64(len(r.names))}, App: app, Body: body[:size]}, strings.HasSuffix(name, "abort"))
	}
}

func (r *rig) parse(e *Entry) { r.Parsed(e, leader.Request{App: e.Message.App, At: e.Message.At}) }

// decide parses all that may be, and decides one request at a time until none is left.
func (r *rig) decide() (order []string) {
	for {
		for _, next := range []func() *Entry{r.NextTakeBack, r.NextOther} {
			for e := next(); e != nil; e = next() {
				r.parse(e)
			}
		}
		ready := r.Ready()
		if len(ready) == 0 {
			return order
		}
		order = append(order, r.names[ready[0].At.Sequence-1])
		r.Decided(1)
	}
}

func TestTheOrder(t *testing.T) {
	for sent, want := range map[string]string{
		"a:1 a:2 _:1 b:1 a:3":         "a:1 a:2 _:1 b:1 a:3",
		"a:1 _:1 b:abort":             "b:abort a:1 _:1",
		"a:1 b:1 b:abort b:2":         "b:1 b:abort a:1 b:2",
		"a:1 _:1 b:1 c:1 b:abort":     "a:1 _:1 b:1 b:abort c:1",
		"a:1 a:2 a:abort b:abort c:1": "b:abort a:1 a:2 a:abort c:1",
	} {
		r := newRig()
		r.send(100, strings.Fields(sent)...)
		if got := strings.Join(r.decide(), " "); got != want {
			t.Errorf("%s were decided as %s, want %s", sent, got, want)
		}
	}
}

func TestAFloodHoldsUpOthersByOnlyItsShare(t *testing.T) {
	for _, c := range []struct {
		flood, other string
		size, before int
	}{
		{"a:1", "b:1", 100, 8}, {"a:1", "b:1", 8000, 1}, {"a:1", "b:1", 500_000, 1}, {"a:abort", "b:abort", 100, 8}, {"a:1", "b:abort", 500_000, 0},
	} {
		r := newRig()
		r.send(c.size, slices.Repeat([]string{c.flood}, 200)...)
		r.send(100, c.other)
		if r.held > maxHeldBytes/2+100 {
			t.Errorf("%+v: %d bytes are held", c, r.held)
		}
		if order := r.decide(); slices.Index(order, c.other) != c.before || len(order) != 201 || r.held != 0 {
			t.Errorf("%+v: it came after %d of %d, and %d bytes are left", c, slices.Index(order, c.other), len(order), r.held)
		}
	}
}

func TestAnAppIsBehindOnlyForWhatWaitedAtTheElection(t *testing.T) {
	r := &rig{Backlog: New(model.Cursor{})}
	behind := func(want string) {
		t.Helper()
		if got := fmt.Sprint(r.Behind("a"), r.Behind("b"), r.CaughtUp()); got != want {
			t.Errorf("a is behind, b is behind, caught up: %s, want %s", got, want)
		}
		if e := r.NextOther(); e != nil {
			r.parse(e)
		}
		r.Decided(len(r.Ready()))
	}
	behind("true true false")
	r.send(1, "_:1", "a:1")
	r.ReachedEnd()
	r.send(1, "b:1", "_:2")
	behind("true true false")
	behind("true false false")
	behind("false false true")
}

func TestWhatTheStreamHasLostIsCounted(t *testing.T) {
	b := New(model.Cursor{Sequence: 10})
	for _, sequence := range []uint64{14, 15, 17, 1, 2} { // The stream is made again after 17.
		b.Add(model.Incoming{At: model.Cursor{Sequence: sequence}, App: "a"}, false)
	}
	b.ReachedEnd()
	b.Gone(b.NextOther())
	if lost, again, cursor := b.TakeLost(), b.TakeLost(), b.Decided(0); lost != 5 || again != 0 || cursor.Sequence != 14 {
		t.Errorf("lost %d and then %d, with the cursor at %v", lost, again, cursor)
	}
}

// Sending, parsing and deciding are interleaved at random, as the goroutines of a leader are.
func TestEachRequestIsDecidedOnceAndInAnOrderThatIsAllowed(t *testing.T) {
	for seed := range uint64(50) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig()
		const total = 400
		var parsing [2]*Entry
		done, count, cursor := make([]bool, total), 0, 0
		for step := 0; count < total; step++ {
			if step > 100*total {
				t.Fatalf("seed %d: stuck after %d requests", seed, count)
			}
			switch parser := random.IntN(4); {
			case parser == 2 && len(r.names) < total:
				for range min(1+random.IntN(40), total-len(r.names)) {
					name := []string{"a:1", "a:1", "a:abort", "b:1", "b:abort", "_:1", fmt.Sprintf("c%d:1", random.IntN(200))}[random.IntN(7)]
					r.send([]int{50, 50, 5000, 300_000}[random.IntN(4)], name)
				}
			case parser < 2 && parsing[parser] == nil:
				parsing[parser] = []func() *Entry{r.NextTakeBack, r.NextOther}[parser]()
			case parser < 2:
				r.parse(parsing[parser])
				parsing[parser] = nil
			default:
				count += r.decideSome(t, random, done, &cursor)
			}
		}
		if len(r.queues)+len(r.unsettled)+r.held > 0 {
			t.Errorf("seed %d: something is left: %+v", seed, r.Backlog)
		}
	}
}

// decideSome decides any number of the ready requests, holds them and the cursor to the rules, and returns that number.
func (r *rig) decideSome(t *testing.T, random *rand.Rand, done []bool, cursor *int) int {
	ready := r.Ready()
	ready = ready[:random.IntN(len(ready)+1)]
	for _, request := range ready {
		at := int(request.At.Sequence - 1)
		for earlier, name := range r.names[:at] {
			mustWait := strings.HasPrefix(name, request.App+":") || name == "_:1" && !strings.HasSuffix(r.names[at], "abort")
			if done[at] || mustWait && !done[earlier] {
				t.Fatalf("%s at %d came twice, or passed %s at %d", r.names[at], at, name, earlier)
			}
		}
		done[at] = true
	}
	if moved := r.Decided(len(ready)); moved != nil {
		*cursor = int(moved.Sequence)
	}
	if first := slices.Index(append(done, false), false); *cursor != first {
		t.Fatalf("the cursor is %d, and the first %d are decided", *cursor, first)
	}
	return len(ready)
}
