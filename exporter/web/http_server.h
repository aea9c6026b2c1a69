#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "exporter/metrics/monitor.h"

struct mg_connection;
struct mg_context;

namespace cupti_exporter {

struct ListenError : std::runtime_error {
  ListenError(const std::string& message, bool taken) : runtime_error(message), port_taken(taken) {}
  bool port_taken;
};

// Serves the metrics, /healthz and the landing page from threads of its own.
class HttpServer {
 public:
  // `address` is HOST:PORT or :PORT. Throws ListenError.
  HttpServer(const std::string& address, std::string telemetry_path, Monitor& monitor);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Of the metrics, with the port that was really bound.
  std::string Url() const;
  int Port() const;

 private:
  int Respond(mg_connection* connection);

  std::string host_;
  std::string telemetry_path_;
  Monitor& monitor_;
  mg_context* context_ = nullptr;
};

}  // namespace cupti_exporter
