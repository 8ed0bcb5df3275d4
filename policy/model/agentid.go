package model

import (
	"cmp"
	"fmt"
)

// AgentID tells a cluster's agents apart. A sidecar has its broker's id, and an agent with no disk one below [Nobody].
type AgentID int32

// Nobody is a command that runs away from any broker.
const Nobody AgentID = -1

// ClusterAgentID makes one from a random number.
func ClusterAgentID(random uint32) AgentID { return Nobody - 1 - AgentID(random%(1<<24)) }

// CoversCluster is true for an agent with no disk.
func (id AgentID) CoversCluster() bool { return id < Nobody }

// String is the agent's name in the ledger and in history.
func (id AgentID) String() string {
	if id.CoversCluster() {
		return fmt.Sprintf("cluster-%06x", int32(Nobody-1-id))
	}
	return fmt.Sprintf("broker-%d", int32(id))
}

// CompareAgents is the order in which they become the writer. Sidecars come first, since they see more.
func CompareAgents(a, b AgentID) int { return cmp.Compare(uint32(a), uint32(b)) } //nolint:gosec // the wrap is the order
