package addon

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-eks/slipway/api"
	"github.com/slipway-eks/slipway/internal/blueprint"
	"github.com/slipway-eks/slipway/internal/cluster"
)

type nodeClass struct {
	InstanceProfile string            `json:"instanceProfile"`
	Images          []selectorTerm    `json:"amiSelectorTerms"`
	Subnets         []selectorTerm    `json:"subnetSelectorTerms"`
	SecurityGroups  []selectorTerm    `json:"securityGroupSelectorTerms"`
	Metadata        metadataOptions   `json:"metadataOptions"`
	Disks           []blockDevice     `json:"blockDeviceMappings"`
	Tags            map[string]string `json:"tags"`
	Family          string            `json:"amiFamily,omitempty"`
	PublicAddress   bool              `json:"associatePublicIPAddress,omitempty"`
}

type selectorTerm struct {
	ID    string `json:"id,omitempty"`
	Alias string `json:"alias,omitempty"`
	Name  string `json:"name,omitempty"`
}

type metadataOptions struct {
	Tokens   string `json:"httpTokens"`
	HopLimit int64  `json:"httpPutResponseHopLimit"`
}

type blockDevice struct {
	Name string `json:"deviceName"`
	EBS  volume `json:"ebs"`
}

type volume struct {
	Size                string `json:"volumeSize"`
	Type                string `json:"volumeType"`
	Encrypted           bool   `json:"encrypted"`
	Key                 string `json:"kmsKeyID,omitempty"`
	DeleteOnTermination bool   `json:"deleteOnTermination"`
}

// classNameOf is that of the class which a pool's nodes have. Karpenter puts it into a label.
func classNameOf(pool api.NodePool) string {
	if !cluster.HasOwnClass(pool) {
		return nodeClassName
	}
	return cluster.Shorten("pool-"+pool.Name, validation.LabelValueMaxLength)
}

// newNodeClass takes the zero pool for the class that the pools share.
func newNodeClass(record cluster.Record, infrastructure cluster.Infrastructure, pool api.NodePool) nodeClass {
	disk := volume{Size: blueprint.BuiltInsOf(record.Revision).PoolDisk, Type: "gp3", Encrypted: true, Key: record.Spec.Encryption.KMSKeyARN, DeleteOnTermination: true}
	system := disk
	if pool.DiskGiB != 0 {
		disk.Size = fmt.Sprintf("%dGi", pool.DiskGiB)
	}
	class := nodeClass{
		InstanceProfile: record.Name(cluster.PurposeKarpenterNode),
		Images:          []selectorTerm{imageOf(pool.Image, infrastructure)},

		Metadata:      metadataOptions{Tokens: "required", HopLimit: 1},
		Disks:         []blockDevice{{cluster.RootDevice, disk}},
		Tags:          record.Tags(),
		PublicAddress: pool.Public,
	}
	for _, id := range record.NodeSecurityGroups(infrastructure.ControlPlane.SecurityGroupID) {
		class.SecurityGroups = append(class.SecurityGroups, selectorTerm{ID: id})
	}
	if pool.Image.Family == api.ImageBottlerocket {
		system.Size = "4Gi"
		class.Disks = []blockDevice{{cluster.RootDevice, system}, {cluster.BottlerocketDataDevice, disk}}
	}
	if pool.Image.Family == api.ImageCustom {
		class.Family = "AL2023"
	}
	if infrastructure.NodeVersion != "" && pool.Image.Family != api.ImageCustom {
		class.Family, class.Images = namedImages(pool.Image.Family, infrastructure)
	}
	subnets := infrastructure.Subnets.Private
	if pool.Public {
		subnets = infrastructure.Subnets.Public
	}
	for _, subnet := range subnets {
		class.Subnets = append(class.Subnets, selectorTerm{ID: subnet.ID})
	}
	return class
}

func imageOf(image api.NodeImage, infrastructure cluster.Infrastructure) selectorTerm {
	if image.Family == api.ImageCustom {
		return selectorTerm{ID: image.ID}
	}
	pinned := infrastructure.NodeImage
	if image.Family == api.ImageBottlerocket && pinned != cluster.UnpinnedImage {
		pinned = cmp.Or(infrastructure.BottlerocketImage, cluster.UnpinnedImage)
	}
	return selectorTerm{Alias: string(cmp.Or(image.Family, api.ImageAL2023)) + "@" + cmp.Or(cluster.KarpenterImage(image.Family, image.Release), pinned)}
}

// namedImages is for nodes that go back ahead of their control plane, since an alias always means the control plane's version.
// Karpenter cannot tell from a name which instances an image is for, so these are the variants without accelerators.
func namedImages(family api.ImageFamily, infrastructure cluster.Infrastructure) (karpenterFamily string, terms []selectorTerm) {
	version := infrastructure.NodeVersion
	if family == api.ImageBottlerocket {
		for _, processor := range []string{"x86_64", "aarch64"} {
			terms = append(terms, selectorTerm{Name: fmt.Sprintf("bottlerocket-aws-k8s-%s-%s-%s-*", version, processor, infrastructure.BottlerocketImage)})
		}
		return "Bottlerocket", terms
	}
	for _, processor := range []string{"x86_64", "arm64"} {
		terms = append(terms, selectorTerm{Name: fmt.Sprintf("amazon-eks-node-al2023-%s-standard-%s-%s", processor, version, infrastructure.NodeImage)})
	}
	return "AL2023", terms
}
