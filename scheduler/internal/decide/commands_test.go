package decide_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/deploys"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/world"
)

// scene is a world in which nothing takes any time but holds and waits. It starts with one worker, w1.
type scene struct {
	*world.World
	t         *testing.T
	locations []string
	global    map[string]bool
	requests  int
	output    []string
}

// call is a command's plain words, its name=value options, and its document.
type call struct {
	name    string
	words   []string
	options map[string]string
	body    string
}

func (c call) app() string { return cmp.Or(c.options["app"], "shop") }

// commands that are not listed here are sent as the action of a Command, with their options as its fields.
// Any request may have as=ACTOR, role=ROLE, without which it is a bare NATS message, only=ENVIRONMENT for a limited token,
// and approves=ENVIRONMENT for an approver who is a deployer elsewhere.
var commands = map[string]func(*scene, call){
	"locations":   (*scene).addLocations, // NAME... [router=haproxy|ingressNginx|gatewayAPI] [settle=D] [pool=NAME] [global=true], and more of the document
	"rollout":     (*scene).submit,       // VERSION [in=A,B] [at=SERVICE] [hosts=N] [replicas=N] [global=LOCATION] [app=NAME] [id=ID], and more of the document
	"weights":     (*scene).weights,      // VERSION:WEIGHT..., and more of the document
	"ship":        (*scene).ship,         // VERSION [app=NAME], and more of the document
	"in-place":    (*scene).inPlace,      // VERSION [hosts=N] [batch=N] [in=A,B], and more of the document
	"machines":    (*scene).machines,     // VERSION N... [in=A,B]: what some shared hosts run, or "broken" or "mended" for their deploys
	"endpoints":   (*scene).endpoints,    // VERSION LOCATION [add=N,N] [remove=N,N] [at=SERVICE]
	"hosts":       (*scene).hosts,
	"ships":       (*scene).ships,
	"send":        (*scene).send,      // any document
	"platform":    (*scene).platform,  // up|down|refusing [start=D] [chart=REPLICAS] [undeployable=A,B] [in=A,B]
	"replicas":    (*scene).replicas,  // VERSION N|all [in=A,B]: how many can be ready
	"run":         (*scene).run,       // DURATION
	"service":     (*scene).service,   // NAME healthy|failing|down|unmeasurable [in=A,B]
	"dead-hosts":  (*scene).deadHosts, // SERVICE N [in=A,B]: how many of its first hosts are dead
	"build":       (*scene).build,     // SERVICE VERSION [in=A,B]: what its answers name
	"shrink":      (*scene).shrink,    // VERSION N [in=A,B]: behind Tidegate's back
	"router":      (*scene).router,    // LOCATION up|down|refusing|deaf|mute|draining|blind|ahead [by=D]|requests [for=D]
	"clients":     (*scene).clients,   // LOCATION following|stale|absent
	"load":        (*scene).load,      // PER-SECOND|unreadable [VERSION:PERCENT-BAD...] [in=A,B]: requests that the real comparison judges
	"watch":       (*scene).watch,     // LOCATION healthy|unhealthy
	"edit":        (*scene).edit,      // LOCATION VERSION:PERCENT...
	"worker":      (*scene).worker,    // NAME start|crash|freeze|thaw|blind|sighted [before=STEP] [kind=KIND] [pool=NAME]
	"leader":      (*scene).leader,    // crash|crash-before-commit|crash-after-commit|elect
	"retries":     (*scene).retries,   // NUMBER
	"trace":       (*scene).trace,     // attempts|measurements [CHECK]
	"follow":      (*scene).follow,    // [in=A,B], and more of the App
	"git":         (*scene).git,       // TAG [settings=X] [in=A,B]: the followed Deployment's template
	"cluster":     (*scene).cluster,   // up|down|refusing|rolled|widened|scaled [to=N] [in=A,B]
	"deployments": (*scene).deployments,
	"status":      (*scene).status,
	"counts":      (*scene).counts,
	"routers":     (*scene).routers,
	"workloads":   (*scene).workloads,
	"history":     (*scene).history,
	"dead":        (*scene).dead,
	"offers":      (*scene).offers,
	"stored":      (*scene).stored,

	"lose-queue": func(s *scene, _ call) { s.LoseQueue() },
}

func newScene(t *testing.T) *scene {
	s := &scene{World: world.New(), t: t, global: map[string]bool{}}
	s.OnEvent, s.OnWrite, s.OnResize = s.showEvent, s.showWrite, s.showResize
	s.OnCluster = func(c *world.Cluster) { s.log("PODS %v", c) }
	s.OnDeploy = func(order deploys.Order) { s.log("DEPLOY %s on %s %v", order.Version, order.Host, order.Parameters) }
	s.Worker("w1", "default")
	return s
}

// do runs a command, and all that follows from it at once. Before it may stand "quietly",
// which hides its output, or "repeat N", which puts a count in place of each "$".
func (s *scene) do(fields []string, body string) {
	switch fields[0] {
	case "quietly":
		s.do(fields[1:], body)
		s.output = nil
		return
	case "repeat":
		for i := range s.number(fields[1]) {
			s.do(strings.Fields(strings.ReplaceAll(strings.Join(fields[2:], " "), "$", strconv.Itoa(i+1))), body)
		}
		return
	}
	c := call{name: fields[0], options: map[string]string{}, body: body}
	for _, field := range fields[1:] {
		if name, value, isOption := strings.Cut(field, "="); isOption {
			c.options[name] = value
		} else {
			c.words = append(c.words, field)
		}
	}
	if command := commands[c.name]; command != nil {
		command(s, c)
	} else {
		s.act(c)
	}
	s.check(s.Run(0))
}

func (s *scene) check(err error) {
	if err != nil {
		s.t.Fatalf("%v\nafter:\n%s", err, strings.Join(s.output, "\n"))
	}
}

func (s *scene) number(text string) int {
	n, err := strconv.Atoi(text)
	s.check(err)
	return n
}

func (s *scene) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	s.check(err)
	return duration
}

func oneOf[T ~string](s *scene, word string, known ...T) T {
	if !slices.Contains(known, T(word)) {
		s.t.Fatalf("%q is not one of %v", word, known)
	}
	return T(word)
}

func (s *scene) publish(c call, document string) {
	s.requests++
	sender := model.Grant{Actor: cmp.Or(c.options["as"], "ann"), Role: rollout.Role(c.options["role"]), ApprovesIn: strings.Fields(c.options["approves"])}
	s.PublishAs(cmp.Or(c.options["id"], strconv.Itoa(s.requests)), document, sender, strings.Fields(c.options["only"]))
}

func (s *scene) where(c call) []string {
	if c.options["in"] != "" {
		return strings.Split(c.options["in"], ",")
	}
	return slices.DeleteFunc(slices.Clone(s.locations), func(name string) bool { return s.global[name] })
}

func (s *scene) addLocations(c call) {
	driver := "webhook: {url: 'http://router.test'}"
	switch router := c.options["router"]; router {
	case "haproxy":
		driver = "haproxy: {addresses: ['router.test:9999']}"
	case "ingressNginx", "gatewayAPI":
		driver, c.body = router+": {}", c.body+"kubernetes: {}\n"
	}
	for _, name := range c.words {
		s.publish(c, fmt.Sprintf("kind: Location\nname: %s\npool: %s\nrouter: {%s, settle: %s}\nworkloads: {webhook: {url: 'http://platform.test'}}\n%s",
			name, cmp.Or(c.options["pool"], "default"), driver, cmp.Or(c.options["settle"], "0s"), c.body))
		if _, known := s.global[name]; !known {
			s.locations, s.global[name] = append(s.locations, name), c.options["global"] != ""
		}
	}
	s.check(s.Run(0))
	s.output = slices.DeleteFunc(s.output, func(line string) bool { return strings.Contains(line, "LocationAdded") })
}

func (s *scene) submit(c call) {
	version := c.words[0]
	document := fmt.Sprintf("kind: Rollout\napp: %s\nversion: %s\n%s", c.app(), version, c.body)
	if !strings.Contains(c.body, "placement:") {
		document += fmt.Sprintf("locations: [%s]\n", strings.Join(s.where(c), ", "))
	}
	if replicas := c.options["replicas"]; replicas != "" {
		document += fmt.Sprintf("workload: {webhook: {replicas: %s}}\n", replicas)
	}
	if !strings.Contains(c.body, "routes:") {
		public := ""
		if global := c.options["global"]; global != "" {
			public = ", hostname: shop.test, global: " + global
		}
		endpoints := world.Endpoints(cmp.Or(c.options["at"], version), "${location}", s.number(cmp.Or(c.options["hosts"], "1")))
		document += fmt.Sprintf("routes: [{endpoints: ['%s']%s}]\n", strings.Join(endpoints, "', '"), public)
	}
	s.publish(c, document)
}

func (s *scene) weights(c call) {
	s.publish(c, fmt.Sprintf("kind: Weights\napp: %s\nweights: {%s}\n%s", c.app(), strings.ReplaceAll(strings.Join(c.words, ", "), ":", ": "), c.body))
}

func (s *scene) ship(c call) {
	s.publish(c, fmt.Sprintf("kind: Ship\napp: %s\nversion: %s\n%s", c.app(), c.words[0], c.body))
}

func (s *scene) send(c call) { s.publish(c, c.body) }

func (s *scene) platform(c call) {
	for _, location := range s.where(c) {
		platform := s.Platform(location)
		platform.Mode = oneOf(s, c.words[0], world.RouterUp, world.RouterDown, world.RouterRefusing)
		platform.Undeployable = strings.Split(c.options["undeployable"], ",")
		if size := c.options["chart"]; size != "" {
			platform.ChartSize = s.number(size)
		}
		if start := c.options["start"]; start != "" {
			platform.StartTime = s.duration(start)
		}
	}
}

func (s *scene) follow(c call) {
	if !strings.Contains(c.body, "environments:") {
		c.body += fmt.Sprintf("locations: [%s]\n", strings.Join(s.where(c), ", "))
	}
	s.publish(c, fmt.Sprintf("kind: App\napp: %s\nroutes: [{}]\nworkload: {namespace: '${location}', deployment: {name: shop}}\n%s", c.app(), c.body))
}

func (s *scene) git(c call) {
	for _, location := range s.where(c) {
		s.Cluster(location).Sync(c.words[0], c.options["settings"])
	}
}

func (s *scene) cluster(c call) {
	for _, location := range s.where(c) {
		switch cluster := s.Cluster(location); c.words[0] {
		case "rolled":
			cluster.Roll()
		case "widened":
			cluster.Widen()
		case "scaled":
			cluster.Replicas = s.number(c.options["to"])
			cluster.Edit()
		default:
			cluster.Mode = oneOf(s, c.words[0], world.RouterUp, world.RouterDown, world.RouterRefusing)
		}
	}
}

func (s *scene) replicas(c call) {
	for _, location := range s.where(c) {
		if c.words[1] == "all" {
			s.Platform(location).Unlimit(c.words[0])
		} else {
			s.Platform(location).Limit(c.words[0], s.number(c.words[1]), "out of quota")
		}
	}
}

func (s *scene) act(c call) {
	lines := []string{"kind: Command", "app: " + c.app(), "action: " + c.name}
	for name, value := range c.options {
		if !slices.Contains([]string{"app", "id", "as", "role", "only", "approves"}, name) {
			lines = append(lines, name+": "+value)
		}
	}
	s.publish(c, strings.Join(lines, "\n"))
}

func (s *scene) run(c call) { s.check(s.Run(s.duration(c.words[0]))) }

func (s *scene) service(c call) {
	for _, location := range s.where(c) {
		s.SetHealth(c.words[0], location, oneOf(s, c.words[1], world.Healthy, world.Failing, world.Down, world.Unmeasurable))
	}
}

func (s *scene) deadHosts(c call) {
	const most = 20
	for _, location := range s.where(c) {
		for i, endpoint := range world.Endpoints(c.words[0], location, most) {
			s.SetDead(endpoint, i < s.number(c.words[1]))
		}
	}
}

func (s *scene) build(c call) {
	for _, location := range s.where(c) {
		s.SetBuild(c.words[0], location, c.words[1])
	}
}

func (s *scene) shrink(c call) {
	for _, location := range s.where(c) {
		s.Platform(location).Shrink(c.words[0], s.number(c.words[1]))
	}
}

func (s *scene) router(c call) {
	switch router := s.Router(c.words[0]); c.words[1] {
	case "ahead":
		router.SetGeneration(c.app(), s.Now().Add(s.duration(cmp.Or(c.options["by"], "0s"))).UnixMilli())
	case "blind":
		router.Blind = true
	case "requests":
		router.RequestTime = s.duration(c.options["for"])
	case "draining":
		router.Drains = 2
	default:
		router.Mode = oneOf(s, c.words[1], world.Modes...)
	}
}

func (s *scene) clients(c call) {
	s.Router(c.words[0]).Clients = oneOf(s, c.words[1], world.Following, world.Stale, world.Absent)
}

func (s *scene) load(c call) {
	bad := map[string]float64{}
	for _, word := range c.words[1:] {
		version, percent, _ := strings.Cut(word, ":")
		rate, err := strconv.ParseFloat(percent, 64)
		s.check(err)
		bad[version] = rate / 100
	}
	for _, location := range s.where(c) {
		if c.words[0] == "unreadable" {
			s.Router(location).Load.Unreadable = true
		} else {
			s.Router(location).SetLoad(c.app(), float64(s.number(c.words[0])), bad)
		}
	}
}

func (s *scene) watch(c call) {
	s.SetRouterHealth(c.words[0], oneOf(s, c.words[1], "healthy", "unhealthy") == "healthy")
}

func (s *scene) edit(c call) {
	var backends []model.Backend
	for _, word := range c.words[1:] {
		version, percent, _ := strings.Cut(word, ":")
		backends = append(backends, model.Backend{
			Version: version, Share: traffic.FromPercent(rollout.Percent(s.number(percent))), Endpoints: []string{world.Endpoint(version, c.words[0])},
		})
	}
	s.Router(c.words[0]).Edit(c.app(), backends)
}

func (s *scene) worker(c call) {
	worker := s.Worker(c.words[0], cmp.Or(c.options["pool"], "default"))
	switch verb := oneOf(s, c.words[1], "start", "thaw", "crash", "freeze", "blind", "sighted"); {
	case verb == "blind" || verb == "sighted":
		worker.Blind = verb == "blind"
	case verb == "crash":
		worker.Crash()
	case verb != "freeze":
		worker.Thaw()
	case c.options["before"] == "":
		worker.Freeze()
	default:
		worker.FreezeBefore(cmp.Or(model.Kind(c.options["kind"]), model.KindRoute), oneOf(s, c.options["before"], world.RouteSteps...))
	}
}

func (s *scene) leader(c call) {
	crashes := map[string]world.Crash{"crash": world.CrashNow, "crash-before-commit": world.CrashBeforeCommit, "crash-after-commit": world.CrashAfterCommit}
	if crash, found := crashes[c.words[0]]; found {
		s.CrashLeader(crash)
		return
	}
	oneOf(s, c.words[0], "elect")
	s.Elect()
}

func (s *scene) retries(c call) { s.Retry.Max = s.number(c.words[0]) }
