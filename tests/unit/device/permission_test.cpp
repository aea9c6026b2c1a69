#include "device/permission.h"

#include <gtest/gtest.h>

namespace cupti_exporter {
namespace {

constexpr std::string_view kForAdmins = "EnableMSI: 1\nRmProfilingAdminOnly: 1\nEnableS0ix: 0\n";

std::string StatusWith(const char* effective) {
  return std::string("CapPrm:\t000001ffffffffff\nCapEff:\t") + effective +
         "\nCapBnd:\t000001ffffffffff\n";
}

TEST(Permission, AnOrdinaryUserAndAContainersRootAreRestricted) {
  EXPECT_TRUE(CountersAreRestricted(kForAdmins, StatusWith("0000000000000000")));
  EXPECT_TRUE(CountersAreRestricted(kForAdmins, StatusWith("00000000a80425fb")));
}

TEST(Permission, SysAdminOrPerfmonIsEnough) {
  EXPECT_FALSE(CountersAreRestricted(kForAdmins, StatusWith("0000000000200000")));
  EXPECT_FALSE(CountersAreRestricted(kForAdmins, StatusWith("0000004000000000")));
}

TEST(Permission, TheDriverMayAllowEveryone) {
  EXPECT_FALSE(CountersAreRestricted("RmProfilingAdminOnly: 0\n", StatusWith("0")));
}

TEST(Permission, WhatCannotBeReadIsLeftToCupti) {
  EXPECT_FALSE(CountersAreRestricted("", StatusWith("0")));
  EXPECT_FALSE(CountersAreRestricted(kForAdmins, ""));
}

}  // namespace
}  // namespace cupti_exporter
