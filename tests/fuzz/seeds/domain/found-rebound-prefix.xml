<domain type='kvm' xmlns:qemu='http://libvirt.org/schemas/dom;in/qemu/1.0'>
  <name>g<!-- c -->uest</name><mta/>
  <memory unit='GiB'>4</memory><vcpu>2</vcpu>
  <os firmware='efi'><type arch='x86_64' machine='q35'>hvm</type></os>
  <cpu mode='host-passthrough'><topology sockets='1' cores='2' threads='1'/></cpu>
  <devices>
 D    <controller type='pci' index='0' modemodell='pcie-root'/>
    <interface type='network'><model type='virtio'/></interface>
mode<hostdev type='0---ci'><source><address bus='0x0e' slot='0' functio-='1'/></source></hostdev>
 1 </devices>
  <qemu:commandline><qemu:arg value='xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxcpusetdx-guesttxxxxxxxxxxxxxxxxxxxxx-a'/></qemu:commandline>
</domain>
