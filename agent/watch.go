package agent

import (
	"context"
	"slices"
	"time"

	"github.com/retaind/retaind/agent/internal/config"
	"github.com/retaind/retaind/agent/internal/observe"
	"github.com/retaind/retaind/disk"
	"github.com/retaind/retaind/policy/model"
)

const (
	// Polling sees every way to replace a file, on every filesystem.
	watchEvery = time.Second
	// settlePolls is how many further polls must find a changed file the same.
	settlePolls = 2
)

// watchFiles returns what Run is to do about changes to the config file and to the matches of log_dirs.
// Nobody waits for the watchers at the end, as a read on a hung disk may never return.
func (a *Agent) watchFiles(ctx context.Context) <-chan func() {
	news := make(chan func())
	tell := func(act func()) {
		select {
		case news <- act:
		case <-ctx.Done():
		}
	}
	if a.config.File != "" {
		go watchConfig(ctx, a.config, func(settled config.FileState) { tell(func() { a.reloadChanged(settled) }) })
	}
	if len(a.config.LogDirGlobs) > 0 {
		go watchGlobs(ctx, a.config, func(matches []string) { tell(func() { a.addLogDirs(matches) }) })
	}
	return news
}

func poll(ctx context.Context, look func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchEvery):
			look()
		}
	}
}

func watchConfig(ctx context.Context, cfg *Config, changed func(config.FileState)) {
	told := config.FileStateOf(cfg)
	last, samePolls := told, 0
	poll(ctx, func() {
		if now := config.ReadFileState(cfg.File); now != last {
			last, samePolls = now, 0
			return
		}
		if samePolls++; samePolls >= settlePolls && last != told {
			told = last
			changed(told)
		}
	})
}

func (a *Agent) reloadChanged(settled config.FileState) {
	if settled == config.FileStateOf(a.config) && a.reloading.problem == nil {
		return // a SIGHUP came first
	}
	a.reload(func() (*Config, error) { return config.LoadChanged(a.config, settled) })
}

// watchGlobs waits for two polls that agree, so that a broker's volumes are formatted by then.
func watchGlobs(ctx context.Context, cfg *Config, changed func(matches []string)) {
	var last, told []string
	poll(ctx, func() {
		matches := config.MatchLogDirs(cfg.LogDirGlobs)
		isSettled := slices.Equal(matches, last)
		if last = matches; isSettled && !slices.Equal(matches, told) {
			told = matches
			changed(matches)
		}
	})
}

func (a *Agent) addLogDirs(matches []string) {
	cfg, err := config.WithMatches(a.config, matches)
	if err != nil {
		a.log.Error("log_dirs now matches a directory that cannot be this broker's", "error", err)
		return
	}
	if slices.Equal(cfg.LogDirs, a.config.LogDirs) {
		return
	}
	a.log.Info("log_dirs matches more", "log_dirs", cfg.LogDirs)
	a.scanner.current = observe.NewScanner(cfg)
	a.use(cfg)
}

// replaceableScanner lets the log dirs change under a running loop.
type replaceableScanner struct{ current observe.Scanner }

func (s *replaceableScanner) Scan(ctx context.Context, positions map[model.TopicPartition][]int64) []model.LogDir {
	return s.current.Scan(ctx, positions)
}

func (s *replaceableScanner) WatchStamps(tolerance disk.StampTolerance) {
	if watcher, canRead := s.current.(observe.StampWatcher); canRead {
		watcher.WatchStamps(tolerance)
	}
}
