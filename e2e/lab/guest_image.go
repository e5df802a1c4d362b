//go:build e2e || bench || soak

package lab

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

const guestSuite = "bookworm"

// guestPackages is what a guest has beyond a minimal Debian.
const guestPackages = `linux-image-cloud-amd64 systemd systemd-sysv udev dbus openssh-server
	procps iproute2 nftables curl jq rpm
	nginx-light redis-server postgresql gunicorn haproxy needrestart
	corosync pacemaker pacemaker-cli-utils puppet-agent`

// guestSetup runs inside the new root file system, after the packages are unpacked.
const guestSetup = `set -eu
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
echo '/dev/vda / ext4 noatime 0 0' >/etc/fstab
: >/etc/resolv.conf

# The address that QEMU's user network forwards to. There is no route out.
cat >/etc/systemd/network/guest.network <<END
[Match]
Driver=virtio_net
[Network]
Address=10.0.2.15/24
LinkLocalAddressing=no
IPv6AcceptRA=no
END

cat >/etc/ssh/sshd_config.d/guest.conf <<END
HostKey /etc/ssh/ssh_host_ed25519_key
UsePAM no
MaxSessions 200
END
install -d -m 0700 /root/.ssh
echo "$AUTHORIZED_KEY" >/root/.ssh/authorized_keys

systemctl enable systemd-networkd.service
systemctl disable nginx.service redis-server.service postgresql.service haproxy.service corosync.service pacemaker.service logd.service puppet.service
systemctl mask systemd-networkd-wait-online.service serial-getty@ttyS0.service getty.target e2scrub_reap.service
rm -f /etc/systemd/system/timers.target.wants/*

# Each process costs an emulated processor tenths of a second: a unit at every
# boot, and a generator at every daemon-reload too.
systemctl mask modprobe@.service dev-hugepages.mount dev-mqueue.mount sys-fs-fuse-connections.mount \
	sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount proc-sys-fs-binfmt_misc.automount \
	systemd-binfmt.service systemd-modules-load.service systemd-network-generator.service systemd-pstore.service \
	systemd-random-seed.service systemd-sysusers.service systemd-update-utmp.service systemd-update-utmp-runlevel.service \
	systemd-tmpfiles-clean.timer
mkdir -p /etc/systemd/system-generators
for name in cryptsetup debug getty gpt-auto hibernate-resume integritysetup rc-local run system-update veritysetup; do
	ln -s /dev/null /etc/systemd/system-generators/systemd-$name-generator
done
`

// guestBuild runs on the host in an empty folder, and leaves vmlinuz, initrd, root.img and host.pub there.
const guestBuild = `set -eu
mmdebstrap --quiet --variant=apt --include="$PACKAGES" \
	--dpkgopt=force-unsafe-io \
	--essential-hook='cd "$1"; mkdir -p etc/initramfs-tools/conf.d usr/share/initramfs-tools/modules.d
		echo MODULES=list >etc/initramfs-tools/conf.d/guest
		printf "virtio_pci\nvirtio_blk\n" >usr/share/initramfs-tools/modules.d/guest' \
	--customize-hook='chroot "$1" sh -c "$SETUP"' \
	"$SUITE" root.tar "deb $MIRROR $SUITE main"
mkdir root
tar --extract --file root.tar --directory root --numeric-owner --preserve-permissions
cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd
cp root/etc/ssh/ssh_host_ed25519_key.pub host.pub
mke2fs -q -t ext4 -d root root.img 3G
rm -r root root.tar
`

// guestImage is the folder that holds a finished image.
type guestImage string

func (dir guestImage) file(name string) string { return filepath.Join(string(dir), name) }

// PrepareGuest builds the guest's image, unless it is there already.
func PrepareGuest(logf func(format string, args ...any)) error {
	_, err := cachedGuestImage(logf)
	return err
}

// cachedGuestImage returns the image for the recipe above, and builds it if no test has yet.
func cachedGuestImage(logf func(format string, args ...any)) (guestImage, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "readyd-e2e")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	recipe := sha256.Sum256([]byte(guestSuite + guestPackages + guestSetup + guestBuild))
	dir := filepath.Join(cache, fmt.Sprintf("guest-%x", recipe[:8]))

	// Test packages are separate processes, and may all ask at once.
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return guestImage(dir), nil
	}

	logf("building the guest image in %s; this takes a few minutes, once", dir)
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o700); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := guestImage(partial).build(); err != nil {
		return "", err
	}
	return guestImage(dir), os.Rename(partial, dir)
}

func (dir guestImage) build() error {
	if os.Geteuid() != 0 {
		return errors.New("building the guest image needs root")
	}
	mirror, err := guestMirror()
	if err != nil {
		return err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return err
	}
	if err := os.WriteFile(dir.file("client.seed"), key.Seed(), 0o600); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", guestBuild)
	cmd.Dir = string(dir)
	cmd.Env = append(os.Environ(),
		"SUITE="+guestSuite,
		"MIRROR="+mirror,
		"PACKAGES="+strings.Join(strings.Fields(guestPackages), ","),
		"SETUP="+guestSetup,
		"AUTHORIZED_KEY="+string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	// mmdebstrap has mounts to undo, so it is asked to stop rather than killed.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the guest image: %w\n%s", err, out)
	}
	return nil
}

// guestMirror returns the Debian mirror that this machine's apt uses.
func guestMirror() (string, error) {
	out, err := exec.Command("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").Output()
	if err != nil {
		return "", fmt.Errorf("asking apt for its mirror: %w", err)
	}
	mirrors := strings.Fields(string(out))
	if len(mirrors) == 0 {
		return "", errors.New("apt knows no Debian mirror; run apt-get update on a Debian host")
	}
	return mirrors[0], nil
}

// login returns what is needed to log in to a guest of this image, and to no other server.
func (dir guestImage) login() (*ssh.ClientConfig, error) {
	seed, err := os.ReadFile(dir.file("client.seed"))
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed))
	if err != nil {
		return nil, err
	}
	line, err := os.ReadFile(dir.file("host.pub"))
	if err != nil {
		return nil, err
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey(line)
	if err != nil {
		return nil, err
	}
	return &ssh.ClientConfig{
		User:            "root",
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.FixedHostKey(hostKey),
	}, nil
}
