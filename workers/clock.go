package workers

import "time"

// jobClock tells Redis's time during a job, by what has passed here since the claim.
// Redis read its clock at some moment between the asking and the answer.
type jobClock struct{ claimed, asked, answered time.Time }

// earliest dates a reading of a router, which then never seems newer than it is.
func (c jobClock) earliest() time.Time { return c.claimed.Add(time.Since(c.answered)) }

// latest dates a report of checks, so that none comes early.
func (c jobClock) latest() time.Time { return c.claimed.Add(time.Since(c.asked)) }
