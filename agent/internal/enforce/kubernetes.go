package enforce

import (
	"context"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/strimzi"
)

// apiPatience is how long all of a cycle's writes together wait for the API server. TendPauses has as long again.
const apiPatience = 5 * time.Second

const listLasts = 2 * time.Second

// kubernetes is the API server for one cycle, on a budget of time, so that a slow one cannot hold up a raise or a shed for long.
type kubernetes struct {
	settings config.Strimzi
	spent    time.Duration
	listed   []strimzi.KafkaTopic
	listErr  error
	listedAt time.Time
}

// UseStrimzi says where the KafkaTopics are.
func (e *Enforcer) UseStrimzi(settings config.Strimzi) {
	e.kube, e.nextSweepAt = kubernetes{settings: settings}, 0
}

// renew starts a new budget, and forgets the list.
func (k *kubernetes) renew() { *k = kubernetes{settings: k.settings} }

func (k *kubernetes) call(ctx context.Context, request func(context.Context, strimzi.API) error) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, apiPatience-k.spent)
	defer cancel()
	err := request(ctx, strimzi.API{URL: k.settings.APIServer, CredentialsDir: k.settings.CredentialsDir})
	k.spent += time.Since(began)
	return err
}

func (k *kubernetes) list(ctx context.Context, namespace string) (resources []strimzi.KafkaTopic, err error) {
	err = k.call(ctx, func(ctx context.Context, api strimzi.API) error {
		resources, err = api.List(ctx, namespace)
		return err
	})
	return resources, err
}

// recent serves a batch of writes from one list.
func (k *kubernetes) recent(ctx context.Context) ([]strimzi.KafkaTopic, error) {
	if time.Since(k.listedAt) > listLasts && k.settings.Namespace != "" {
		k.listed, k.listErr = k.list(ctx, k.settings.Namespace)
		k.listedAt = time.Now()
	}
	return k.listed, k.listErr
}

func (k *kubernetes) reread(ctx context.Context, old strimzi.KafkaTopic) (resource strimzi.KafkaTopic, err error) {
	err = k.call(ctx, func(ctx context.Context, api strimzi.API) error {
		resource, err = api.Reread(ctx, old)
		return err
	})
	return resource, err
}

func (k *kubernetes) pause(ctx context.Context, resource strimzi.KafkaTopic, mark strimzi.Mark) error {
	return k.call(ctx, func(ctx context.Context, api strimzi.API) error { return api.Pause(ctx, resource, mark) })
}

func (k *kubernetes) resume(ctx context.Context, resource strimzi.KafkaTopic) error {
	return k.call(ctx, func(ctx context.Context, api strimzi.API) error { return api.Resume(ctx, resource) })
}
