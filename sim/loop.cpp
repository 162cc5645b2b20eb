// Sends every flow in flows.bin through the wrapper, one per clock, and writes verdicts.bin.
// Arguments: the bytes in a flow, and the wrapper's latency.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "Vtop.h"

double sc_time_stamp() { return 0; }

int main(int, char** arguments) {
    const long size = std::atol(arguments[1]), latency = std::atol(arguments[2]);
    std::FILE* file = std::fopen("flows.bin", "rb");
    std::fseek(file, 0, SEEK_END);
    const long count = std::ftell(file) / size;
    std::rewind(file);
    std::vector<char> flows(count * size);
    if (std::fread(flows.data(), size, count, file) != static_cast<size_t>(count)) return 1;

    VerilatedContext context;
    context.threads(1);
    Vtop top(&context);
    const auto tick = [&top] {
        top.clk = 0;
        top.eval_step();
        top.clk = 1;
        top.eval_step();
    };
    top.valid = 0;
    for (long clock = 0; clock < 2 * latency; ++clock) {
        top.run = clock >= latency;
        tick();
    }

    std::vector<uint16_t> verdicts;
    verdicts.reserve(count);
    for (long clock = 0; clock < count + 2 * latency; ++clock) {
        top.valid = clock < count;
        if (top.valid) std::memcpy(&top.flow, &flows[clock * size], size);
        tick();
        if (top.done != (clock >= latency && clock < count + latency)) {
            std::printf("error: m_axis_tvalid is %d at clock %ld of a stream at full rate\n",
                        top.done, clock);
            return 1;
        }
        if (top.done) verdicts.push_back(top.verdict);
    }
    file = std::fopen("verdicts.bin", "wb");
    std::fwrite(verdicts.data(), sizeof(uint16_t), verdicts.size(), file);
    return std::fclose(file) != 0;
}
