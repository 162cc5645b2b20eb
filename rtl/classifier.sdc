# Timing of classifier built on its own, for Quartus, Radiant or any reader of SDC.
# It has one clock and no false or multicycle paths, so inside a design whose clock is already
# constrained it needs nothing: leave this file out. The period is a starting point; set your own.
create_clock -name aclk -period 4.000 [get_ports aclk]

# Inputs pass through logic before their first register, so they should come straight from one.
set_input_delay -clock aclk 0.500 [get_ports {aresetn s_axis_tvalid s_axis_tdata* s_axis_tlast s_axis_tuser* m_axis_tready}]
set_output_delay -clock aclk 0.500 [get_ports {s_axis_tready m_axis_tvalid m_axis_tdata* m_axis_tlast m_axis_tuser*}]
