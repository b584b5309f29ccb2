%global units %{_prefix}/lib/systemd/system

Name:           nodelock
Version:        0.4.0
Release:        1%{?dist}
Summary:        Locks with deadlines for scripts, systemd units and reboots
License:        MIT
Group:          System/Daemons
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++ cmake make pkgconf-pkg-config libuv-devel sqlite-devel msgpack-devel
BuildRequires:  cli11-devel fmt-devel json-devel systemd-devel cctz-devel libcurl-devel
BuildRequires:  openssl-devel libmicrohttpd-devel
Requires:       tzdata
Requires(post): systemd

%description
An agent holds this node's locks durably behind a Unix socket. Every hold has
a deadline that no restart, reboot or clock step moves, and the client's exit
codes tell the truth.

It includes nodelock-reboot, which reboots a node only when that is safe.

%package fleet
Summary:        Locks with deadlines for a fleet of nodes
Group:          System/Daemons
Requires:       %{name} = %{version}-%{release}
Requires(post): systemd

%description fleet
A second agent that serves nodelock's protocol and keeps its state in etcd or
Kubernetes, so that nodes share locks and take turns to reboot.

It includes nodelock-fleetlock, which lets Fedora CoreOS nodes take their turn
too.

%prep
%setup -q

%build
cmake -B build -DBUILD_TESTING=OFF -DNODELOCK_STATIC=OFF \
  -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_EXE_LINKER_FLAGS=-pie \
  -DCMAKE_INSTALL_SBINDIR=%{_sbindir}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build --strip
mv %{buildroot}%{_datadir}/zsh/vendor-completions %{buildroot}%{_datadir}/zsh/site-functions

%check
%{buildroot}%{_bindir}/nodelock --version | grep -F %{version}

# As in the Debian packages, only the node's agent is enabled. An upgrade restarts the services that
# run, and leaves their sockets open.
%post
systemd-sysusers nodelock.conf || :
if [ "$1" = 1 ]; then
  systemctl --quiet enable nodelockd.socket nodelockd.service || :
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  systemctl try-restart nodelockd.service || :
  # An action of the coordinator may be running this upgrade. It then starts itself anew afterwards.
  grep -qs /nodelock-reboot.service /proc/self/cgroup || systemctl try-restart nodelock-reboot.service || :
  [ "$1" != 1 ] || systemctl start nodelockd.socket nodelockd.service || :
fi

%preun
if [ "$1" = 0 ]; then
  systemctl --quiet disable --now nodelock-reboot.service nodelockd.socket nodelockd.service || :
fi

%post fleet
systemd-sysusers nodelock-fleet.conf || :
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  systemctl try-restart nodelock-fleetd.service nodelock-fleetlock.service || :
fi

%preun fleet
if [ "$1" = 0 ]; then
  systemctl --quiet disable --now nodelock-fleetlock.socket nodelock-fleetlock.service \
    nodelock-fleetd.socket nodelock-fleetd.service nodelock-etcd.service || :
fi

%files
%license LICENSE
%dir %{_sysconfdir}/nodelock
%dir %{_sysconfdir}/nodelock/*.d
%dir %{_sysconfdir}/nodelock/actions
%config(noreplace) %{_sysconfdir}/nodelock/agent.conf
%config(noreplace) %{_sysconfdir}/nodelock/reboot.conf
%config(noreplace) %attr(0600,root,root) %{_sysconfdir}/default/nodelock-reboot
%config(noreplace) %{_sysconfdir}/needrestart/conf.d/nodelock.conf
%{_bindir}/nodelock
%{_bindir}/nodelock-reboot
%{_sbindir}/nodelockd
%{units}/nodelockd.*
%{units}/nodelock-reboot.service
%{_prefix}/lib/systemd/user/nodelockd.*
%{_prefix}/lib/sysusers.d/nodelock.conf
%{_datadir}/bash-completion/completions/nodelock*
%{_datadir}/fish/vendor_completions.d/nodelock*
%{_datadir}/zsh/site-functions/_nodelock
%doc %{_datadir}/doc/nodelock
%{_mandir}/man1/nodelock.1*
%{_mandir}/man7/nodelock-*.7*
%{_mandir}/man8/nodelockd.8*
%{_mandir}/man8/nodelock-reboot.8*

%files fleet
%config(noreplace) %{_sysconfdir}/nodelock/fleet.conf
%config(noreplace) %{_sysconfdir}/nodelock/fleetlock.conf
%{_sbindir}/nodelock-fleet
%{_sbindir}/nodelock-fleetd
%{_sbindir}/nodelock-fleetlock
%{units}/nodelock-etcd.service
%{units}/nodelock-fleet*
%{_prefix}/lib/sysusers.d/nodelock-fleet.conf
%{_mandir}/man8/nodelock-fleet*.8*

%changelog
* Fri Jan 01 2027 The nodelock authors <maintainers@users.noreply.nodelock.example> - 0.4.0-1
- The defaults are the safe settings. CHANGELOG.md has the upgrade steps.

* Tue Dec 29 2026 The nodelock authors <maintainers@users.noreply.nodelock.example> - 0.3.0-1
- The first release as an RPM.
