// Turns a test bench's clock until the bench calls $finish.
#include "Vtop.h"

double sc_time_stamp() { return 0; }

int main() {
    VerilatedContext context;
    context.threads(1);
    context.randReset(2);  // memories start with noise, as a device's may
    Vtop top(&context);
    for (top.aclk = 0; !context.gotFinish(); top.aclk = !top.aclk) top.eval_step();
    top.final();
}
