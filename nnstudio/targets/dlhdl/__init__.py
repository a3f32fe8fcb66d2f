"""The MathWorks Deep Learning HDL processor: an FPGA design that runs layer after layer."""
