package resource

import (
	"testing"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/stretchr/testify/require"
)

func TestAnAddonGetsTheDefaultReleaseAndNeverAnOlderOne(t *testing.T) {
	offer := func(release, defaultFor string) ekstypes.AddonVersionInfo {
		return ekstypes.AddonVersionInfo{AddonVersion: &release, Compatibilities: []ekstypes.Compatibility{
			{ClusterVersion: new("1.33"), DefaultVersion: defaultFor == "1.33"}, {ClusterVersion: new("1.34"), DefaultVersion: defaultFor == "1.34"},
		}}
	}
	offered := []ekstypes.AddonVersionInfo{
		offer("v1.12.0-eksbuild.1", "1.33"), offer("v1.10.0-eksbuild.10", ""), offer("v1.10.0-eksbuild.9", "1.34"), offer("v1.9.0-eksbuild.1", ""),
	}
	for have, want := range map[string]string{
		"v1.8.0-eksbuild.1":   "v1.10.0-eksbuild.9",
		"v1.9.0-eksbuild.1":   "v1.10.0-eksbuild.9",
		"v1.10.0-eksbuild.10": "v1.10.0-eksbuild.10",
		"v1.11.0-eksbuild.1":  "v1.12.0-eksbuild.1",
		"v1.13.0-eksbuild.1":  "",
	} {
		require.Equal(t, want, chooseRelease(have, offered, "1.34"), have)
	}
}
