package trail

import (
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
)

func TestAFailureIsSilenceOnlyIfItWillLastOrHasLasted(t *testing.T) {
	for name, row := range map[string]struct {
		failure error
		heard   bool
		after   time.Duration
	}{
		"a new worker's lost replies": {io.EOF, false, 2*time.Minute + longestWait},
		"after an event":              {io.EOF, true, time.Hour + longestWait},
		"no right to read":            {&smithy.GenericAPIError{Code: "AccessDenied"}, true, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, start := &feed{Listeners: New(t.Context(), nil, nil, 10*time.Minute, slog.New(slog.DiscardHandler))}, time.Now()
			if row.heard {
				f.heard = start
			}
			var after time.Duration
			for !f.currentVerdict().known {
				after = time.Since(start)
				f.fail(t.Context(), row.failure)
			}
			assert.Equal(t, row.after, after, name)
		})
	}
}
