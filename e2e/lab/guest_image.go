//go:build e2e || bench || soak

package lab

import (
	"context"
	"crypto/ed25519"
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
	procps iproute2 nftables curl jq rpm logrotate
	nginx-light redis-server postgresql haproxy needrestart
	python3 python3-prometheus-client gunicorn
	corosync pacemaker pacemaker-cli-utils puppet-agent`

// guestSetup runs inside the new root file system, after the packages are unpacked.
const guestSetup = `set -eu
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
echo '/dev/vda / ext4 noatime 0 0' >/etc/fstab
: >/etc/resolv.conf

# The address that QEMU's user network forwards to. There is no route out.
cat >/etc/systemd/system/guest-network.service <<END
[Service]
Type=oneshot
ExecStart=sh -c 'ip address add 10.0.2.15/24 dev eth0 && ip link set eth0 up'
[Install]
WantedBy=multi-user.target
END

cat >/etc/ssh/sshd_config.d/guest.conf <<END
HostKey /etc/ssh/ssh_host_ed25519_key
UsePAM no
MaxSessions 200
END
install -d -m 0700 /root/.ssh
echo "$AUTHORIZED_KEY" >/root/.ssh/authorized_keys

systemctl enable guest-network.service
systemctl disable nginx.service redis-server.service postgresql.service haproxy.service corosync.service pacemaker.service logd.service puppet.service
systemctl mask serial-getty@ttyS0.service getty.target e2scrub_reap.service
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

# This makes a daemon-reload take one second in place of three. All these init scripts
# have a unit too; nginx keeps its own, so that one service has both, as is usual.
cd /etc/init.d
for name in *; do
	[ $name = nginx ] || rm -f $name /etc/rc?.d/???$name
done
cd /lib/systemd/system
rm -rf *udev* *networkd* *initrd* *quota* systemd-*boot-* *hibernate* *suspend* *sleep* *getty* *e2scrub* apt-* *fstrim* \
	*repart* *pcrphase* *sysext* *backlight* *rfkill* *firstboot* *ask-password* crm_* pg_* \
	multi-user.target.wants/systemd-logind.service
find . -xtype l -delete
`

// guestBuild runs on the host in an empty folder, and leaves vmlinuz, initrd, root.img and host.pub there.
const guestBuild = `set -eu
mmdebstrap --quiet --variant=apt --include="$PACKAGES" \
	--dpkgopt=force-unsafe-io \
	--essential-hook='cd "$1"; mkdir -p etc/initramfs-tools/conf.d usr/share/initramfs-tools/modules.d
		echo MODULES=list >etc/initramfs-tools/conf.d/guest
		printf "virtio_pci\nvirtio_blk\nvirtio_net\nvirtio_rng\n" >usr/share/initramfs-tools/modules.d/guest' \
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
	dir, err := cached("guest", guestSuite+guestPackages+guestSetup+guestBuild, func(dir string) error {
		logf("building the guest image in %s; this takes a few minutes, once", dir)
		return guestImage(dir).build()
	})
	return guestImage(dir), err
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
		// Without a processor's help, AES is much slower.
		Config:          ssh.Config{Ciphers: []string{ssh.CipherChaCha20Poly1305}},
		User:            "root",
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyCallback: ssh.FixedHostKey(hostKey),
	}, nil
}
