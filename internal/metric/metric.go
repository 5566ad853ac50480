// Package metric defines a source of metrics, which checks send their queries to. Each kind of source
// has a folder here, with its pure Kind, and with its Source in the folder driver below that.
package metric

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// Kind is all that is known of a kind of source without asking it.
type Kind struct {
	// Name is its field in a rollout.MetricSource.
	Name string
	// Chosen reports whether a source is of this kind. The other functions are only for one that is.
	Chosen func(rollout.MetricSource) bool
	// Identity is the same for sources in which a query reads the same data.
	Identity func(rollout.MetricSource) string
	// Validate checks a source's settings.
	Validate func(r *problem.Report, field string, source rollout.MetricSource)
	// CheckQuery refuses a query that the source could not answer rightly. A comparison's query is one that counts.
	CheckQuery func(source rollout.MetricSource, query string, counts bool) error
	// Templated means that a query is put into a request that the source describes, so that CheckQuery's answer depends on the source.
	Templated bool
	// Interval is the default for the checks that ask it.
	Interval time.Duration
	// Delay is how far behind the present a source is read. A kind that has it has a Store for its driver, and any other a Source.
	Delay func(rollout.MetricSource) time.Duration
	// Spans goes with Delay. It reports whether a query gives the count in a span, and not a counter.
	Spans func(source rollout.MetricSource, query string) bool
	// Forms is nil unless its Source is a Timer.
	Forms Forms
}

// Source is open for one measurement. All its answers are about the same instant, so that they can be compared.
type Source interface {
	// Value returns the one finite number that a query gives. If the store answers but has none, the error is a NoData.
	Value(ctx context.Context, query string) (float64, error)
	// ConfirmZero returns a NoData if a query that counted no bad request may be unable to count any.
	ConfirmZero(ctx context.Context, zero Zero) error
	Close()
}

// Timer is a Source that has histograms of latency.
type Timer interface {
	// Histogram sums the buckets that a selector picks, whose bounds are in some unit. With none, the error is a NoData.
	Histogram(ctx context.Context, buckets string, unit time.Duration) (model.Histogram, error)
}

// Zero describes a version's count of bad requests that came out as 0, or as ErrNoSeries.
type Zero struct {
	Version string
	// Requests and Bad are the version's queries.
	Requests, Bad string
	// NoSeries means that Bad gave ErrNoSeries, which is usual for a counter that begins with the first error.
	NoSeries bool
	// Proven means that Bad has been seen to work, for this version or the one that it is compared with.
	Proven bool
}

// NoData says why a valid answer has nothing to judge. It counts neither for nor against a version.
type NoData string

func (e NoData) Error() string { return string(e) }

// The reasons for no data that all sources share.
const (
	ErrNoSeries NoData = "no series matches: check the metric's name and labels, and that the version is scraped"
	ErrNaN      NoData = "the value is NaN, as for 0/0 when there is no traffic"
	ErrInfinite NoData = "the value is infinite, as for a division by 0"
)
