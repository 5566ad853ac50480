package integration

import (
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestPagesListEachAppOnce(t *testing.T) {
	t.Parallel()
	r, apps := newRig(t), slices.Sorted(slices.Values(numbered("app", 45)))
	r.add(allRoles)
	r.locate(0, "test", "live")
	r.publish("_", `{"kind": "Environment", "name": "test", "locations": ["test"]}`)
	r.adopt(apps[:43], in("live"))
	r.adopt(apps[43:], in("test"))
	list := func(flags ...string) (names []string) {
		for _, app := range ask[[]rollout.AppStatus](r.cli, append([]string{"status"}, flags...)...) {
			names = append(names, app.App)
		}
		return names
	}
	for _, c := range []struct{ flags, want []string }{
		{nil, apps},
		{[]string{"--limit", "21"}, apps[:21]},
		{[]string{"--limit", "21", "--after", apps[20]}, apps[21:42]},
		{[]string{"--limit", "21", "--after", apps[41]}, apps[42:]},
		{[]string{"--after", apps[44]}, nil},
		{[]string{"--after", apps[42] + "-gone"}, apps[43:]},
		{[]string{"--limit", "1", "--env", "test"}, apps[43:44]},
	} {
		if got := list(c.flags...); !slices.Equal(got, c.want) {
			t.Errorf("status %v lists %v, want %v", c.flags, got, c.want)
		}
	}
	testenv.Eventually(t, func() error { // The last events may still be on their way to NATS.
		got := list("--nats", r.nats.URL, "--limit", "2", "--after", apps[41])
		return expect(slices.Equal(got, apps[42:44]), "the events list %v", got)
	})
	r.run("status", "--limit", "2").exits(0, "--after "+apps[1])
	r.run("status", "--after", "z").exits(0, "No app comes after z")
	r.run("status", "--limit", "0").exits(1, "1 or more")
	r.run("status", "app1", "--limit", "2").exits(1, "leave out the app")

	page := testenv.Must(fetch[rollout.Fleet](r.apiURL + "/v1/overview?offset=40&limit=3"))
	if page.Found != 45 || len(page.Apps) != 3 || page.Apps[0].App != apps[40] {
		t.Errorf("the overview finds %d apps, and its page has %v", page.Found, page.Apps)
	}
}
