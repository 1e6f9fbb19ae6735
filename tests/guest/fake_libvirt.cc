#include "tests/guest/fake_libvirt.h"

#include <dlfcn.h>

#include <iterator>
#include <stdexcept>

#include "tests/built/built.h"
#include "tests/guest/libvirt/books.h"

namespace bulkhead::fakes {
namespace {

void SetFault(const Scratch& folder, FakeLibvirt::Call call, const char* kind) {
  const DomainBooks books(folder.path());
  const std::string name(Name(call));
  books.host().remove_child(books.host().find_child_by_attribute("fault", "call", name.c_str()));
  const pugi::xml_node fault = books.host().append_child("fault");
  DomainBooks::Slot(fault, "call") = name.c_str();
  DomainBooks::Slot(fault, "kind") = kind;
  books.Save();
}

}  // namespace

void FakeLibvirt::LoadHere() {
  // A later dlopen of its bare name finds it loaded.
  if (!dlopen(built::File("fakes/libvirt.so.0").c_str(), RTLD_NOW))
    throw std::runtime_error(dlerror());
}

std::vector<std::string> FakeLibvirt::Started() const {
  const DomainBooks books(folder_.path());
  std::vector<std::string> started;
  for (const pugi::xml_node start : books.host().children("started")) {
    started.emplace_back(start.attribute("xml").value());
  }
  return started;
}

bool FakeLibvirt::Runs(const std::string& name) const {
  return !DomainBooks(folder_.path()).Find("name", name).attribute("id").empty();
}

std::string FakeLibvirt::Defined(const std::string& name) const {
  return DomainBooks(folder_.path()).Find("name", name).attribute("defined").value();
}

int FakeLibvirt::Presses(const std::string& name) const {
  return DomainBooks(folder_.path()).Find("name", name).attribute("presses").as_int();
}

Result<void> FakeLibvirt::Create(const std::string& xml) const {
  DomainBooks books(folder_.path());
  return books.Start(xml).map([&](pugi::xml_node /*domain*/) { books.Save(); });
}

Result<void> FakeLibvirt::Define(const std::string& xml) const {
  DomainBooks books(folder_.path());
  return books.Define(xml).map([&](pugi::xml_node /*domain*/) { books.Save(); });
}

Result<void> FakeLibvirt::StartDefined(const std::string& name) const {
  return Create(Defined(name));
}

void FakeLibvirt::IgnoreButton(const std::string& name) const {
  const DomainBooks books(folder_.path());
  DomainBooks::Slot(books.host().append_child("deaf"), "name") = name.c_str();
  books.Save();
}

void FakeLibvirt::StopFromInside(const std::string& name) const {
  DomainBooks books(folder_.path());
  books.Stop(books.Find("name", name));
  books.Save();
}

void FakeLibvirt::Reboot() const {
  DomainBooks books(folder_.path());
  const auto range = books.host().children("domain");
  for (const pugi::xml_node domain : std::vector<pugi::xml_node>(range.begin(), range.end())) {
    books.Stop(domain);
  }
  books.host().remove_attribute("ids");
  books.Save();
}

void FakeLibvirt::Fail(Call call) const { SetFault(folder_, call, "fail"); }
void FakeLibvirt::Hang(Call call) const { SetFault(folder_, call, "hang"); }
void FakeLibvirt::Mend(Call call) const { SetFault(folder_, call, ""); }

int FakeLibvirt::Hung() const {
  const DomainBooks books(folder_.path());
  const auto hung = books.host().children("hung");
  return static_cast<int>(std::distance(hung.begin(), hung.end()));
}

}  // namespace bulkhead::fakes
