#include "bench/stock_stream.h"

#include <grpcpp/grpcpp.h>

#include "base/fail.h"
#include "restride/v1/restride.grpc.pb.h"

namespace restride::bench {
namespace {

class StockService final : public v1::Restride::Service {
 public:
  explicit StockService(std::span<const std::byte> payload) {
    response_.mutable_chunk()->set_data(payload.data(), payload.size());
  }

  grpc::Status ReadStack(grpc::ServerContext*, const v1::ReadStackRequest* request,
                         grpc::ServerWriter<v1::ReadStackResponse>* writer) override {
    for (int sent = 0; sent < request->part_count(); ++sent) writer->Write(response_);
    return grpc::Status::OK;
  }

 private:
  v1::ReadStackResponse response_;
};

}  // namespace

void serve_stock_streams(std::span<const std::byte> payload) {
  StockService service(payload);
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  if (!server) return;
  fmt::print(stderr, "listening on 127.0.0.1:{}\n", port);
  server->Wait();
}

std::function<void(int)> stock_receiver(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const std::shared_ptr stub = v1::Restride::NewStub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  return [stub](int messages) {
    grpc::ClientContext context;
    v1::ReadStackRequest request;
    request.set_part_count(messages);
    const auto reader = stub->ReadStack(&context, request);
    for (v1::ReadStackResponse response; reader->Read(&response);) --messages;
    if (!reader->Finish().ok() || messages != 0) {
      fail(ErrorCode::kUnavailable, "the stock stream broke off");
    }
  };
}

}  // namespace restride::bench
