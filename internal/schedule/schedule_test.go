package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway-eks/slipway/api"
)

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	if text == "" {
		return time.Time{}
	}
	at, err := time.Parse("2006-01-02 15:04", text)
	require.NoError(t, err)
	return at
}

func TestLineFollowsItsZoneThroughDaylightSaving(t *testing.T) {
	for name, c := range map[string]struct {
		cron, zone, after string
		want              []string
	}{
		"the hour moves in spring":   {"0 7 * * *", "Europe/Berlin", "2027-03-27 00:00", []string{"2027-03-27 06:00", "2027-03-28 05:00", "2027-03-29 05:00"}},
		"a skipped time comes later": {"30 2 * * *", "Europe/Berlin", "2027-03-27 12:00", []string{"2027-03-28 01:30", "2027-03-29 00:30"}},
		"also west of Greenwich":     {"30 2 * * *", "America/New_York", "2027-03-13 12:00", []string{"2027-03-14 07:30", "2027-03-15 06:30"}},
		"a repeated time comes once": {"30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", []string{"2027-10-31 01:30", "2027-11-01 01:30"}},
		"once in the west too":       {"30 1 * * *", "America/New_York", "2027-11-06 12:00", []string{"2027-11-07 05:30", "2027-11-08 06:30"}},
		"the weekday is the zone's":  {"0 7 * * MON", "Pacific/Auckland", "2027-01-01 00:00", []string{"2027-01-03 18:00"}},
		"UTC without a zone":         {"0 20 * * MON-FRI", "", "2027-01-01 20:00", []string{"2027-01-04 20:00"}},
		"a day that does not come":   {"0 0 30 2 *", "", "2027-01-01 00:00", []string{""}},
	} {
		line, err := Parse(c.cron, c.zone)
		require.NoError(t, err, name)
		at := utc(t, c.after)
		for _, want := range c.want {
			at = line.Next(at)
			assert.Equal(t, utc(t, want), at, name)
		}
	}
}

func TestTheLastTimeThatWasMissedCounts(t *testing.T) {
	sleep := api.Sleep{At: "0 20 * * MON-FRI", WakeAt: "0 7 * * MON-FRI"}
	for name, c := range map[string]struct {
		since, now string
		want       *bool
	}{
		"nothing is due":            {"2027-01-04 08:00", "2027-01-04 19:59", nil},
		"on the minute":             {"2027-01-04 08:00", "2027-01-04 20:00", new(true)},
		"not twice":                 {"2027-01-04 20:00", "2027-01-04 20:01", nil},
		"a wake that was missed":    {"2027-01-04 20:00", "2027-01-05 11:00", new(false)},
		"and the sleep after it":    {"2027-01-04 20:00", "2027-01-05 21:00", new(true)},
		"after half a year's pause": {"2026-07-01 00:00", "2027-01-09 12:00", new(true)},
	} {
		assert.Equal(t, c.want, Read(sleep, api.Maintenance{}, utc(t, c.since), utc(t, c.now)).Sleep, name)
	}
}

func TestWindows(t *testing.T) {
	maintenance := api.Maintenance{TimeZone: "Europe/Berlin", NodeImage: api.ImagesAuto, Windows: []api.Window{{Cron: "0 2 * * SAT", Duration: "4h"}, {Cron: "0 12 * * WED", Duration: "1h"}}}
	for now, opens := range map[string]string{
		"2027-01-02 00:59": "2027-01-02 01:00", "2027-01-02 01:00": "2027-01-02 01:00", "2027-01-02 04:59": "2027-01-02 04:59", "2027-01-02 05:00": "2027-01-06 11:00",
	} {
		assert.Equal(t, utc(t, opens), Opens(maintenance, utc(t, now)), now)
	}
	assert.Equal(t, utc(t, "2027-01-02 05:00"), Opens(api.Maintenance{}, utc(t, "2027-01-02 05:00")), "without windows it is always open")

	patchBy := func(since, now string) time.Time {
		return Read(api.Sleep{}, maintenance, utc(t, since), utc(t, now)).PatchBy
	}
	assert.Equal(t, utc(t, "2027-01-02 05:00"), patchBy("2027-01-01 00:00", "2027-01-02 03:00"))
	assert.Zero(t, patchBy("2027-01-02 01:00", "2027-01-02 03:00"), "once in each window")
	assert.Zero(t, patchBy("2027-01-01 00:00", "2027-01-02 05:00"), "a window that was missed is not made up")
}
