package state

import (
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestLookingForTroubleWritesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		testenv.Check(t, r.Trouble(t.Context()))
		same(t, "keys", r.redis.DBSize(t.Context()).Val(), 0)
	})
}

func TestARedisThatIsNearlyFullIsWarnedOf(t *testing.T) {
	r := open(t, testenv.Redis(t, "--appendonly", "no").URL)
	r.do("SETRANGE", "another-program", 50<<20, "x")
	used := func() int {
		return testenv.Must(strconv.Atoi(infoField(r.redis.Info(t.Context()).Val(), "used_memory")))
	}
	r.do("CONFIG", "SET", "maxmemory", used()*4)
	same(t, "warnings besides the file's", r.Warnings(t.Context())[1:], []string{})
	r.do("CONFIG", "SET", "maxmemory", used()*21/20)
	mention(t, r.Warnings(t.Context()), "over 90% full")
}
