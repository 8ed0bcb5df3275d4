package main

import (
	"fmt"
	"strings"
)

// Variables go into raw strings, where a quote or a backslash in a group id means nothing to PromQL,
// and :regex escapes the rest. Only a backtick would end the string, so the lists leave such ids out.
const (
	ofCluster = "cluster_id=~`${cluster:regex}`"
	ofBroker  = "broker_id=~`${broker:regex}`"
	ofTopic   = "topic=~`${topic:regex}`"
	ofGroup   = "consumergroup=~`${group:regex}`"

	agentInfo = "retaind_agent_info{" + ofCluster + ", " + ofBroker + "}"
	// agents has one series for each chosen agent, even while an upgrade leaves two of retaind_agent_info.
	agents = "topk by (job, instance) (1, " + agentInfo + ")"
	// seeing are those of them that have a full and fresh view.
	seeing = "(" + agents + " and on (job, instance) retaind_report_complete == 1)"

	asDescribed = "on (job, instance, path, broker) retaind_disk_described"

	// neverSeconds stands in for +Inf, so that Grafana sorts and maps a plain number.
	neverSeconds = 1e10
	// unknownNumber fills an empty cell, which would spoil the order of the other rows too.
	unknownNumber = -1
)

// chosen selects a metric from the chosen agents, and adds their broker_id.
func chosen(metric string, matchers ...string) string {
	if len(matchers) > 0 {
		metric += "{" + strings.Join(matchers, ", ") + "}"
	}
	return metric + " * on (job, instance) group_left (broker_id) " + agents
}

// ofDisks has one series for each disk: from its own agent, or else from one that its broker has described it to.
func ofDisks(metric string) string {
	described := metric + "{broker=~`${broker:regex}`} and " + asDescribed + " and on (job, instance) retaind_agent_info{" + ofCluster + "}"
	return "(" + ofOwnDisks(metric) + " or " + perDisk(`label_replace(`+described+`, "broker_id", "$1", "broker", "(.*)")`) + ")"
}

func ofOwnDisks(metric string) string { return perDisk(chosen(metric) + " unless " + asDescribed) }

// topicSize sums what the brokers' own agents see, and takes an agent with no disk instead if that sees more.
func topicSize() string {
	sizes := chosen("retaind_topic_size_bytes", ofTopic)
	const withNoDisk = `on (job, instance) retaind_agent_info{broker_id=""}`
	return perTopic("max", perTopic("sum", sizes+" unless "+withNoDisk)+" or "+sizes+" and "+withNoDisk)
}

// lately has the series that there were within the time range.
func lately(selector string) string { return "last_over_time(" + selector + "[${__range_s}s])" }

// listed has the chosen agents' series for a variable's list. An hour outlasts a restart, and costs far less than the time range.
func listed(selector string) string {
	return "last_over_time(" + selector + "[1h]) and on (job, instance) " + lately(agentInfo)
}

func ofReaders(metric string) string { return chosen(metric, ofTopic, ofGroup) }

// perReader, perTopic, perDisk and perAgent fold series into one, as every replica's agent reports the same reader.
func perReader(fold, query string) string { return fold + " by (consumergroup, topic) (" + query + ")" }
func perTopic(fold, query string) string  { return fold + " by (topic) (" + query + ")" }
func perDisk(query string) string         { return "max by (broker_id, path) (" + query + ")" }
func perAgent(query string) string        { return "max by (broker_id, instance) (" + query + ")" }

// countOf is 0 for nothing only while every chosen agent sees everything. Otherwise it has no value, which shows as unknown.
func countOf(query string) string {
	return fmt.Sprintf("count(%s) or (count(%s) == count(%s)) * 0", query, seeing, agents)
}

func neverAsNumber(query string) string { return fmt.Sprintf("clamp_max(%s, %g)", query, neverSeconds) }

// orUnknown gives a column that is sorted by a value in each of the rows.
func orUnknown(query, rows string) string {
	return fmt.Sprintf("%s or (%s) * 0 + %d", query, rows, unknownNumber)
}

// finite leaves a gap in a graph for never.
func finite(query string) string { return query + " < +Inf" }

// worstState is the position in stateNames of each reader's worst state.
func worstState() string {
	var ranks []string
	for rank, state := range stateNames {
		ranks = append(ranks, fmt.Sprintf("(retaind_reader_state{state=%q, %s, %s} == 1) * %d", state, ofTopic, ofGroup, rank))
	}
	return perReader("min", chosen("("+strings.Join(ranks, " or ")+")"))
}
