package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/world"
)

// shipping is a world of two apps in a staging and a production. It judges by events and routers alone.
type shipping struct {
	*simulation
	gated bool
	// completed and approved hold "app version environment". needs holds, by "app version", the version of api that it was shipped with.
	completed, approved map[string]bool
	needs               map[string]string
	// open holds the Ships that have not ended, and unanswered the requests.
	open, unanswered map[string]bool
	counts           map[string]int
	sentVersions     int
	// productionIsStill is set while all requests are for staging.
	productionIsStill bool
}

var shipApps = []string{"api", "web"}

func TestShips(t *testing.T) {
	counts := map[string]int{}
	for seed := range *seeds / 2 {
		if err := ship(seed, counts); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Log(counts)
	for _, situation := range []string{
		"ship.completed Shipped", "ship.waiting AwaitingApproval", "ship.waiting WaitingForApp", "ship.waiting WaitingForOlderVersion",
		"ship.stopped CheckFailed", "ship.stopped Replaced", "ship.stopped NeededAppFailed", "ship.stopped Aborted", "request.accepted RollingBack",
		"leader crash", "write in production", "write in staging beside a hold",
	} {
		if counts[situation] == 0 {
			t.Errorf("this never came up: %s", situation)
		}
	}
}

func ship(seed uint64, counts map[string]int) error {
	s := &shipping{
		simulation: &simulation{World: world.New(), random: rand.New(rand.NewPCG(seed, 2))}, gated: seed%2 == 0, counts: counts,
		completed: map[string]bool{}, approved: map[string]bool{}, needs: map[string]string{}, open: map[string]bool{}, unanswered: map[string]bool{},
	}
	defer s.Close()
	s.network = &network{random: s.random}
	s.Network, s.OnEvent, s.OnWrite, s.Audit = s.network, s.event, s.write, seed%8 < 2
	s.Worker("w1", "default")
	s.Worker("w2", "default")
	for _, location := range locations {
		s.send("{kind: Location, name: %s, router: {webhook: {url: 'http://router.test'}}}", location)
	}
	s.send("{kind: Policy, name: quick, strategy: {steps: [{traffic: 25, hold: 3s}], keep: 5s}, checks: [{name: health, http: {}, failures: 2}]}")
	s.send("{kind: Environment, name: staging, locations: [ap], policies: [quick]}")
	s.send("{kind: Environment, name: production, locations: [eu, us], policies: [quick], after: staging, approval: %v}", s.gated)
	for _, app := range shipApps {
		s.send("{kind: App, app: %s, environments: [staging, production], routes: [{endpoints: ['${version}.${location}:80']}]}", app)
	}
	for _, phase := range []func() error{s.shipToAll, s.storm, s.shipToAll, s.stagingAlone} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

func (s *shipping) send(format string, args ...any) {
	id := strconv.Itoa(s.random.Int())
	s.unanswered[id] = true
	s.Publish(id, fmt.Sprintf(format, args...))
}

func (s *shipping) newVersion() string {
	s.sentVersions++
	return fmt.Sprint("v", s.sentVersions)
}

func (s *shipping) event(event rollout.Event) {
	data := event.Data
	if data.Repeat { // A new leader reads again what was decided beyond the cursor.
		return
	}
	s.counts[string(event.Type)+" "+data.Reason]++
	ship, version := fmt.Sprint(data.App, " ", data.Ship), data.App+" "+data.Version+" "+data.Environment
	switch event.Type {
	case rollout.EventRequestAccepted, rollout.EventRequestRejected:
		if !s.unanswered[data.RequestID] {
			s.Failf("request %s was answered twice", data.RequestID)
		}
		delete(s.unanswered, data.RequestID)
		if data.Reason == "Submitted" && data.Ship != 0 {
			s.open[ship] = true
		}
		if data.Reason == "Approved" {
			s.approved[version] = true
		}
	case rollout.EventRolloutCompleted:
		s.completed[version] = true
	case rollout.EventShipCompleted, rollout.EventShipStopped:
		if !s.open[ship] {
			s.Failf("Ship %s ended twice", ship)
		}
		if delete(s.open, ship); event.Type == rollout.EventShipCompleted && !s.completed[version] {
			s.Failf("Ship %s completed before %s did", ship, version)
		}
	}
}

// write holds each version that a router is given against the order that it was to keep.
func (s *shipping) write(write world.Write) {
	environment := "staging"
	if write.Location != "ap" {
		environment = "production"
	}
	switch {
	case s.productionIsStill && environment == "production":
		s.Failf("%s/%s was written: %s", write.Location, write.Route, world.Describe(write.After))
	case s.productionIsStill:
		s.counts["write in staging beside a hold"]++
	}
	s.counts["write in "+environment]++
	for _, backend := range write.After {
		version := write.Route + " " + backend.Version
		switch needed := s.needs[version]; {
		case needed != "" && !s.completed["api "+needed+" "+environment]:
			s.Failf("%s is in %s before api %s", version, environment, needed)
		case environment == "production" && !s.completed[version+" staging"]:
			s.Failf("%s is in production, and never completed in staging", version)
		case environment == "production" && s.gated && !s.approved[version+" production"]:
			s.Failf("%s is in production, and was never approved", version)
		}
	}
}

func (s *shipping) storm() error {
	s.network.loss = pick(s.simulation, 0, 0.02, 0.1)
	for at := time.Duration(0); at < time.Minute; at += s.upTo(3 * time.Second) {
		s.After(at, s.request)
		if s.chance(0.3) {
			s.After(at, func() {
				s.counts["leader crash"]++
				s.CrashLeader(pick(s.simulation, world.CrashNow, world.CrashBeforeCommit, world.CrashAfterCommit))
			})
		}
		s.After(at+s.upTo(4*time.Second), s.Elect)
	}
	err := s.Run(70 * time.Second)
	s.network.loss = 0
	s.CrashLeader(world.CrashNow)
	s.Elect()
	return err
}

func (s *shipping) request() {
	app, environment := pick(s.simulation, shipApps...), pick(s.simulation, "staging", "production")
	switch s.random.IntN(10) {
	case 0, 1, 2:
		s.send("{kind: Ship, app: %s, version: %s%s}", app, s.perhapsBad(), when(s.chance(0.2), ", to: staging"))
	case 3, 4:
		api, web := s.perhapsBad(), s.perhapsBad()
		s.needs["web "+web] = api
		s.send("{kind: Ship, app: web, version: %s, needs: [{app: api, version: %s}]}", web, api)
		s.send("{kind: Ship, app: api, version: %s}", api)
	case 5, 6:
		s.send("{kind: Command, app: %s, action: approve}", app)
	case 7:
		s.send("{kind: Rollout, app: %s, version: %s, locations: [eu, us], routes: [{endpoints: ['other.${location}:80']}]}", app, s.newVersion())
	default:
		s.send("{kind: Command, app: %s, action: %s, environment: %s}", app, pick(s.simulation, "abort", "abort", "rollback", "retry"), environment)
	}
}

func (s *shipping) perhapsBad() string {
	version := s.newVersion()
	if s.chance(0.3) {
		location := pick(s.simulation, locations...)
		s.After(s.upTo(3*time.Second), func() { s.SetHealth(version, location, world.Failing) })
	}
	return version
}

// shipToAll sends each app a good version, which must come to serve everywhere, with no Ship or request left open.
func (s *shipping) shipToAll() error {
	version := s.newVersion()
	for _, app := range shipApps {
		s.send("{kind: Ship, app: %s, version: %s}", app, version)
	}
	// A version that was bad from the start holds an environment until its deadline.
	for range 200 {
		if err := s.Run(5 * time.Second); err != nil || len(s.open)+len(s.unanswered) == 0 {
			return cmp.Or(err, s.serves(version, traffic.All, locations...))
		}
		for _, app := range shipApps {
			if ship := s.Store.App(app).LatestShip(version); ship != nil && ship.Standing.Reason == "AwaitingApproval" {
				s.send("{kind: Command, app: %s, action: approve, version: %s}", app, version)
			}
		}
	}
	return fmt.Errorf("the Ships %v and the requests %v are still open", s.open, s.unanswered)
}

func (s *shipping) serves(version string, share traffic.Share, where ...string) error {
	for _, location := range where {
		for _, app := range shipApps {
			if backends := s.Router(location).Backends(app); (model.Want{Routes: []model.Route{{Backends: backends}}}).Share("", version) != share {
				return fmt.Errorf("%s/%s is %s, and should give %s %v", location, app, world.Describe(backends), version, share)
			}
		}
	}
	return nil
}

// stagingAlone leaves a version at 25% in production, and then does all that can be done in staging.
func (s *shipping) stagingAlone() error {
	held := s.newVersion()
	s.send("{kind: Policy, name: slow, strategy: {steps: [{traffic: 25, hold: 5h}]}}")
	s.send("{kind: Environment, name: production, locations: [eu, us], policies: [slow], after: staging}")
	for _, app := range shipApps {
		s.approved[app+" "+held+" production"] = true
		s.send("{kind: Ship, app: %s, version: %s}", app, held)
	}
	if err := cmp.Or(s.Run(30*time.Second), s.serves(held, 2500, "eu")); err != nil {
		return err
	}
	s.productionIsStill = true
	for range 12 {
		app := pick(s.simulation, shipApps...)
		if s.chance(0.5) {
			s.send("{kind: Ship, app: %s, version: %s}", app, s.perhapsBad())
		} else {
			s.send("{kind: Command, app: %s, environment: staging, action: %s}", app, pick(s.simulation, "abort", "rollback", "kill", "release", "retry", "promote, reason: now"))
		}
		if err := s.Run(s.upTo(6 * time.Second)); err != nil {
			return err
		}
	}
	return s.serves(held, 2500, "eu")
}
