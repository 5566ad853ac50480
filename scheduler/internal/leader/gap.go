package leader

import "time"

const (
	// busyGap lets apps that move at the same time share commits and workers' round trips.
	busyGap = 5 * time.Millisecond
	// A decision looks at each of an app's sites, which takes about a fifth of gapPerSite. So the results
	// of an app with many are left to gather, or its CPU would grow with the square of their number.
	gapPerSite = 20 * time.Microsecond
	maxGap     = 100 * time.Millisecond
)

// gapAfter returns the Gap of a round that had the results or timers of some apps.
func (r *Round) gapAfter(apps int) (gap time.Duration) {
	if len(r.inputs) == 0 {
		for _, change := range r.Commit.Changes {
			gap += gapPerSite * time.Duration(max(0, len(change.App.Sites)-max(1, len(change.Sites))))
		}
	}
	switch {
	case gap > busyGap:
		return min(gap, maxGap)
	case apps > 1:
		return busyGap
	}
	return 0
}
