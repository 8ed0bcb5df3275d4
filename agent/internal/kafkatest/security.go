package kafkatest

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// SetSCRAMPassword sets a user's password for SCRAM-SHA-256 and SCRAM-SHA-512, on a cluster of one broker.
func (c *Client) SetSCRAMPassword(user, password string) {
	c.t.Helper()
	const iterations, salt = 4096, "not random"
	for at, newHash := range []func() hash.Hash{sha256.New, sha512.New} {
		salted, err := pbkdf2.Key(newHash, password, []byte(salt), iterations, newHash().Size())
		c.check("salt a password", err)
		response, err := send[*kmsg.AlterUserSCRAMCredentialsResponse](c.kafka, &kmsg.AlterUserSCRAMCredentialsRequest{
			Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{Name: user, Mechanism: int8(at + 1), Iterations: iterations, Salt: []byte(salt), SaltedPassword: salted}},
		})
		c.check("set a password", err)
		c.check("set a password", kerr.ErrorForCode(response.Results[0].ErrorCode))
	}
	// A broker applies changes in order.
	marker := ACL{"User:nobody", kmsg.ACLPermissionTypeDeny, kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "marker"}
	c.AddACL(marker)
	c.RemoveACL(marker)
}

// ACL is about one literal name, from any host.
type ACL struct {
	Principal  string
	Permission kmsg.ACLPermissionType
	Operation  kmsg.ACLOperation
	Resource   kmsg.ACLResourceType
	Name       string
}

// String is as in "DESCRIBE_CONFIGS TOPIC *".
func (a ACL) String() string { return fmt.Sprintf("%s %s %s", a.Operation, a.Resource, a.Name) }

// ACLs returns those of a principal, sorted.
func (c *Client) ACLs(principal string) []ACL {
	c.t.Helper()
	response, err := send[*kmsg.DescribeACLsResponse](c.kafka, &kmsg.DescribeACLsRequest{
		Principal: &principal, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	})
	c.check("list ACLs", err)
	c.check("list ACLs", kerr.ErrorForCode(response.ErrorCode))
	var all []ACL
	for _, resource := range response.Resources {
		for _, acl := range resource.ACLs {
			all = append(all, ACL{principal, acl.PermissionType, acl.Operation, resource.ResourceType, resource.ResourceName})
		}
	}
	slices.SortFunc(all, func(a, b ACL) int { return strings.Compare(a.String(), b.String()) })
	return all
}

// AddACL is for a cluster of one broker.
func (c *Client) AddACL(acl ACL) {
	c.t.Helper()
	c.Request(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		Principal: acl.Principal, Host: "*", PermissionType: acl.Permission, Operation: acl.Operation,
		ResourceType: acl.Resource, ResourceName: acl.Name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
	}}})
	c.awaitACL(acl, true)
}

// RemoveACL is for a cluster of one broker.
func (c *Client) RemoveACL(acl ACL) {
	c.t.Helper()
	c.Request(&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		Principal: &acl.Principal, PermissionType: acl.Permission, Operation: acl.Operation,
		ResourceType: acl.Resource, ResourceName: &acl.Name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
	}}})
	c.awaitACL(acl, false)
}

func (c *Client) awaitACL(acl ACL, present bool) {
	c.t.Helper()
	c.check("change an ACL", poll(settleTimeout, func() error {
		if all := c.ACLs(acl.Principal); slices.Contains(all, acl) != present {
			return fmt.Errorf("%s has %v", acl.Principal, all)
		}
		return nil
	}))
}
