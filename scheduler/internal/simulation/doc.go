// Package simulation holds only tests. They drive the real decisions through random requests
// and faults, and judge them by what the routers are made to hold.
//
// They drop, repeat, delay and reorder messages, crash leaders, crash and freeze workers, kill hosts, and break and
// edit routers. Package world says which parts are models. Its Redis forgets nothing: integration/faults covers that.
//
//	go test ./scheduler/internal/simulation                  # quick
//	go test ./scheduler/internal/simulation -seeds 20000     # long; -from picks the first seed
//	go test ./scheduler/internal/simulation -seed 17 -v      # one seed, with all that happened
package simulation
