package discover

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/readyd/readyd/internal/host/procfs"
)

// passingFor is the age up to which a process that did not start with its server may be a job that ends.
const passingFor = time.Minute

// addCompanions finds what belongs with a service, but for those that get a role of their own.
func (s *survey) addCompanions(service *Service, separate []Service) {
	if recognise(*service).isStock() || service.Hidden || strings.HasSuffix(service.Unit, ".timer") {
		return
	}
	for _, other := range s.services {
		switch {
		case other.isOneOf(*service):
		case other.passesRequestsTo(*service):
			service.proxies = append(service.proxies, other)
		case slices.ContainsFunc(separate, other.isOneOf), slices.ContainsFunc(service.workers, other.isOneOf):
		case other.worksWith(*service):
			service.workers = append(service.workers, other.withAllInstances())
		}
	}
	for _, t := range s.timers {
		if service.lendsItsName(t.name) || slices.ContainsFunc(t.paths, service.owns) {
			service.timers = append(service.timers, t.name)
		}
	}
}

func (s Service) passesRequestsTo(server Service) bool {
	return slices.ContainsFunc(s.Main.backends(), func(backend string) bool {
		return slices.ContainsFunc(server.Listeners, func(l Listener) bool { return leadsTo(backend, l) })
	})
}

// worksWith reports whether s is a worker that a release of the server changes too.
func (s Service) worksWith(server Service) bool {
	switch {
	case s.serves() && !s.isWorkerWithAPort(), recognise(s).isStock(), s.Unit == "" && s.mayBeAJobOf(server):
		return false
	case slices.Contains(server.settings.parts, s.Unit), server.lendsItsName(s.Name):
		return true
	}
	// Workers that only share a folder may be unrelated scripts.
	return server.serves() && (server.owns(s.app.home) || s.Unit == "" && s.Main.Exe == server.Main.Exe && s.Name == server.Main.program())
}

// isWorkerWithAPort is true of a worker that listens for the sake of its metrics.
func (s Service) isWorkerWithAPort() bool {
	return regexp.MustCompile(`(^|[-_])(workers?|celery(beat)?|sidekiq|consumers?|scheduler)($|[-_@])`).MatchString(s.Name)
}

func (s Service) mayBeAJobOf(server Service) bool {
	return procfs.SinceBoot()-s.Main.Started < passingFor && s.Main.Started-server.Main.Started > passingFor
}

// stem returns the name of a service's application: "shop" for shop-web.
func (s Service) stem() string {
	name, _, _ := strings.Cut(strings.TrimSuffix(s.Name, ".target"), "@")
	return regexp.MustCompile(`[-_](web|api|app|server|http|gunicorn|uwsgi|puma)$`).ReplaceAllString(name, "")
}

// lendsItsName is true of "shop-worker" and "shop.timer" for the service shop.
func (s Service) lendsItsName(name string) bool {
	return regexp.MustCompile(`^` + regexp.QuoteMeta(strings.ToValidUTF8(s.stem(), "?")) + `([-_]|\.timer$)`).MatchString(name)
}

// owns reports whether a path is in the application's folder, or in one above it that has its name.
func (s Service) owns(path string) bool {
	if s.app.home == "" || path == "" {
		return false
	}
	home := s.app.home
	if above, _, found := strings.Cut(home, "/"+s.stem()+"/"); found && !isShared(above+"/"+s.stem()) {
		home = above + "/" + s.stem()
	}
	resolved, _ := filepath.EvalSymlinks(path)
	resolvedHome, err := filepath.EvalSymlinks(home)
	return within(path, home) || err == nil && within(resolved, resolvedHome)
}

// withAllInstances turns worker@1 into worker@*, since a release may run more of them, or fewer.
func (s Service) withAllInstances() Service {
	if template, _, isInstance := strings.Cut(s.Unit, "@"); isInstance && regexp.MustCompile(`@\d+\.service$`).MatchString(s.Unit) {
		s.Name, s.Unit = template, template+"@*.service"
	}
	return s
}
