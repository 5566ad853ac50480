// Package judge turns a check's measurements into its verdict. It does no I/O and reads no clock.
//
// # Comparisons
//
// A comparison is read again and again, so a test with a fixed sample would in the end fail most good versions.
// Instead, counts are cut into windows, and in each the test bets that the new version will have more than its tolerated
// part of the bad requests. If the version is within its tolerance, that is a losing game: the winnings reach 1/alpha
// with a chance of at most alpha, however often they are looked at. Reaching it is a fail (betting.go, compare.go).
// All of a rollout's comparisons, in all locations, share one alpha (across.go).
//
// That bound holds for independent requests, but real errors come in bursts. So all counts are divided by the dispersion,
// which is the size of a burst. Unless the check sets it, it is estimated from how the windows vary.
//
// The other files each deal with one case:
//
//   - counters.go: counters that fall or jump
//   - outage.go: both versions are over the ceiling
//   - moved.go: a client whose requests always fail changes sides
//   - alone.go, record.go, doubt.go: the version has all the traffic
//   - percentile.go, buckets.go: a percentile of latency, turned into counts
//
// # Proof by traffic
//
// An attempt passes once its counts are 100 times likelier under the wanted share than under each rival: half its odds,
// double its odds, and the step before. So a router that gives a rival's share passes at most 1% of attempts. An attempt
// reports a mismatch once the counts are 1,000 times likelier under a mix of other shares, which befalls a sound router
// in at most 0.1% of attempts (split.go).
//
// # How often they are wrong
//
// The tests named TestSimulated run this code on seeded traffic, and print their tables with -v.
package judge
