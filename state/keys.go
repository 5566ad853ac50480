package state

import (
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
)

// All keys share one hash tag, so that a script may touch any of them.
const prefix = "tidegate:{0}:"

// Keys that hold state. Values are JSON unless a comment says otherwise.
const (
	keyMeta         = prefix + "meta"         // hash: format, revision, cursor, uptime in ms, unconfirmed, locations (a mark)
	keyApps         = prefix + "apps"         // set of names
	keyLocations    = prefix + "locations"    // hash by name
	keyConditions   = prefix + "conditions"   // hash by location, which only the first release wrote
	keyWatches      = prefix + "watches"      // hash by location
	keyFreezes      = prefix + "freezes"      // hash by name
	keyPolicies     = prefix + "policies"     // hash by name
	keyEnvironments = prefix + "environments" // hash by name
	keyOwners       = prefix + "owners"       // hash: location/route to the app's name
	keyTimers       = prefix + "timers"       // sorted set: app by wake-up in ms
	keyJobs         = prefix + "jobs"         // hash by ticket
	keyResults      = prefix + "results"      // list: a result, or the bare ticket of a lost job
	keyPostponed    = prefix + "postponed"    // sorted set: ticket by the time in ms at which it counts as lost
	keyOutbox       = prefix + "outbox"       // list of events
	keyPhases       = prefix + "phases"       // hash by app: the phases of its unfinished rollouts, separated by spaces
	keyDead         = prefix + "dead"         // hash by id
	keyTokens       = prefix + "tokens"       // hash by name, with a stamp
)

// Keys that describe running processes, and mean nothing without them.
const (
	livePrefix   = prefix + "live:"
	keyLease     = livePrefix + "lease"     // hash: term, holder, renewed in ms
	keyClaims    = livePrefix + "claims"    // sorted set: ticket by expiry in ms
	keyLocks     = livePrefix + "locks"     // hash: app/location to "expiry holder"
	keyProcesses = livePrefix + "processes" // hash by id
	keyPulses    = livePrefix + "pulses"    // sorted set: process id by expiry in ms
	keySurveys   = livePrefix + "surveys"   // hash by location
	keyStamps    = livePrefix + "stamps"    // hash by app: text that changes with its record; and _epoch and _revision
	keyTurns     = livePrefix + "turns"     // by pool
)

// keyAbsent never exists. A cluster's node refuses it while the slot is moving, when SCAN
// would find only some of the keys. It is among the keys that a worker may read.
const keyAbsent = prefix + "wants:"

// Fields of an app's hash.
const (
	fieldHeader   = "header"
	fieldHistory  = "history"
	fieldDeclared = "declared"
	fieldShip     = "ship:"  // and the Ship's number
	fieldSpec     = "spec:"  // and the rollout's number
	fieldTrail    = "trail:" // and the rollout's number
	fieldSite     = "site:"  // and the location
)

func keyApp(app string) string { return prefix + "app:" + app }

// keyWants is a hash by app: all that a worker needs to know about one location's routes.
func keyWants(location string) string { return prefix + "wants:" + location }

// keyShared is a hash by rollout number: what an app's packed jobs have in common. It is among the wants,
// which workers may read, under a name that no location can have.
func keyShared(app string) string { return keyWants("_" + app) }

// keySightings is a hash by app: its routes as a location's drift checks last read them.
func keySightings(location string) string { return livePrefix + "sightings:" + location }

func keyAnswer(key model.RequestKey) string { return prefix + "answer:" + key.App + ":" + key.ID }

func keyGrant(id string) string { return prefix + "grant:" + id }

// keysProfile are a hash of a profile's orders by batch, with its lifetime and waiting bytes, and a list of its parts.
func keysProfile(id string) []string {
	return []string{livePrefix + "profile:" + id, livePrefix + "profile:" + id + ":parts"}
}

func ownerField(key model.RouteKey) string { return key.Location + "/" + key.Route }

func routeKey(ownerField string) model.RouteKey {
	location, route, _ := strings.Cut(ownerField, "/")
	return model.RouteKey{Location: location, Route: route}
}

// timed makes a script in which `now` is Redis's time in ms. Expiry is compared with it rather than
// left to TTLs, so that what has expired can still be seen. `ms` writes a time without an exponent.
func timed(body string) *redis.Script {
	return redis.NewScript(`
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function ms(n) return string.format('%.0f', n) end
` + body)
}
