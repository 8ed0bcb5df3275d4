package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/retaind/retaind/policy/units"
)

const keyServiceName = "sasl.kerberos.service.name"

// noFAST keeps the library from asking for what Active Directory does not offer.
var noFAST = client.DisablePAFXFAST(true)

func readKerberos(s, options *settings) (_ mechanism, principal string) {
	service := cmp.Or(options.get("serviceName"), s.get(keyServiceName))
	if service == "" {
		s.fail(keyServiceName, "is missing or empty: set it to the first part of the brokers' principals, usually kafka")
	}
	realms, err := readKrb5Conf()
	if err != nil {
		s.fail(keyMechanism, "GSSAPI needs a krb5.conf, and KRB5_CONFIG can name it: %w", err)
		return nil, ""
	}
	var user *client.Client
	switch {
	case options.isTrue("useKeyTab"):
		user = fromKeytab(options, realms)
	case options.isTrue("useTicketCache"):
		user = fromTicketCache(options, realms)
	default:
		s.fail(keyJAAS, "retaind cannot ask for a password: set useKeyTab=true with keyTab and principal, or useTicketCache=true")
	}
	if user == nil {
		return nil, ""
	}
	shortName, _, _ := strings.Cut(user.Credentials.UserName(), "/")
	return func(ctx context.Context, host string, exchange Exchange) error {
		return logInWithKerberos(ctx, user, service+"/"+strings.ToLower(host), exchange)
	}, "User:" + shortName
}

func readKrb5Conf() (*config.Config, error) {
	path, _, _ := strings.Cut(cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"), ":")
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", units.Text(path), err)
	}
	realms, err := recovered(func() (*config.Config, error) { return config.NewFromString(string(data)) })
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("%s: %w", units.Text(path), err)
	}
	return realms, nil
}

func fromKeytab(options *settings, realms *config.Config) *client.Client {
	name, realm, _ := strings.Cut(options.require("principal", "useKeyTab needs it"), "@")
	realm = cmp.Or(realm, realms.LibDefaults.DefaultRealm)
	options.require("keyTab", "useKeyTab needs it")
	data, ok := options.file("keyTab")
	if !ok {
		return nil
	}
	keys := keytab.New()
	// The library's errors quote the whole file.
	if _, err := recovered(func() (struct{}, error) { return struct{}{}, keys.Unmarshal(data) }); err != nil || len(keys.Entries) == 0 {
		options.fail("keyTab", "the file is not a keytab, or is damaged")
		return nil
	}
	for _, entry := range keys.Entries {
		if strings.Join(entry.Principal.Components, "/") == name && entry.Principal.Realm == realm {
			return client.NewWithKeytab(name, realm, keys, realms, noFAST)
		}
	}
	first := keys.Entries[0].Principal
	options.fail("principal", "the keytab has no key for it; its first is for %s", units.Text(strings.Join(first.Components, "/")+"@"+first.Realm))
	return nil
}

func fromTicketCache(options *settings, realms *config.Config) *client.Client {
	const key = "ticketCache"
	path := strings.TrimPrefix(cmp.Or(options.get(key), os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())), "FILE:")
	if kind, _, found := strings.Cut(path, ":"); found && !strings.Contains(kind, "/") {
		options.fail(key, "only a cache in a file is supported: run kinit -c FILE, and name that file here or in KRB5CCNAME")
		return nil
	}
	data, err := readFile(path)
	if err != nil {
		options.lapse(key, "%w, and run kinit", err)
		return nil
	}
	cache := new(credentials.CCache)
	user, err := recovered(func() (*client.Client, error) {
		if err := cache.Unmarshal(data); err != nil {
			return nil, err
		}
		return client.NewFromCCache(cache, realms, noFAST)
	})
	if err != nil {
		options.lapse(key, "%s has no ticket-granting ticket, or is damaged: run kinit", units.Text(path))
		return nil
	}
	name, _, _ := strings.Cut(options.get("principal"), "@")
	if name != "" && name != user.Credentials.UserName() {
		options.fail("principal", "the ticket cache belongs to %s: run kinit for this principal", units.Text(user.Credentials.UserName()))
		return nil
	}
	for _, ticket := range cache.GetEntries() {
		if ticket.EndTime.After(time.Now()) {
			return user
		}
	}
	options.lapse(key, "the tickets in %s have expired: run kinit, or use a keytab", units.Text(path))
	return nil
}

type serviceTicket struct {
	token []byte
	key   types.EncryptionKey
}

// logInWithKerberos is RFC 4752's exchange, without a security layer.
func logInWithKerberos(ctx context.Context, user *client.Client, service string, exchange Exchange) error {
	who := units.Text(user.Credentials.UserName() + "@" + user.Credentials.Domain())
	var ticket serviceTicket
	fetched := make(chan error, 1)
	// The library takes no context, but gives up by itself.
	go func() {
		defer user.Destroy()
		var err error
		ticket, err = recovered(func() (serviceTicket, error) { return fetchTicket(user, who, service) })
		fetched <- err
	}()
	select {
	case <-ctx.Done():
		return errors.New("the KDC has not answered: check the realm's kdc in krb5.conf")
	case err := <-fetched:
		if err != nil {
			return err
		}
	}
	err := presentTicket(ticket, exchange)
	if refused, ok := errors.AsType[RefusedError](err); ok {
		return fmt.Errorf("the broker refused the ticket of %s (%s): check the broker's keytab, its sasl.kerberos.principal.to.local.rules and both clocks", who, redact(string(refused)))
	}
	return err
}

func fetchTicket(user *client.Client, who, service string) (serviceTicket, error) {
	if err := user.Login(); err != nil {
		return serviceTicket{}, fmt.Errorf("the KDC gave %s no ticket (%w): check that the keytab is the newest, and the realm's kdc in krb5.conf", who, err)
	}
	ticket, key, err := user.GetServiceTicket(service)
	if err != nil {
		return serviceTicket{}, fmt.Errorf("the KDC gave no ticket for the broker (%w): check %s, and that the broker's principal has the host name that it advertises", err, keyServiceName)
	}
	request, err := spnego.NewKRB5TokenAPREQ(user, ticket, key, []int{gssapi.ContextFlagInteg, gssapi.ContextFlagConf}, nil)
	if err != nil {
		return serviceTicket{}, err
	}
	token, err := request.Marshal()
	return serviceTicket{token, key}, err
}

func presentTicket(ticket serviceTicket, exchange Exchange) error {
	answer, err := exchange(ticket.token)
	if err != nil {
		return err
	}
	var offer gssapi.WrapToken
	if err := offer.Unmarshal(answer, true); err != nil {
		return errors.New("the broker's answer is not understood: use AES keys, since RC4 and DES are not supported")
	}
	if valid, _ := offer.Verify(ticket.key, keyusage.GSSAPI_ACCEPTOR_SEAL); !valid {
		return errors.New("the broker could not prove that it holds the service's key")
	}
	const noSecurityLayer = 1
	choice, err := gssapi.NewInitiatorWrapToken([]byte{noSecurityLayer, 0, 0, 0}, ticket.key)
	if err != nil {
		return err
	}
	message, err := choice.Marshal()
	if err == nil {
		_, err = exchange(message)
	}
	return err
}
