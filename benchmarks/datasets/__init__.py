"""The data of the benchmarks and the training scripts: public sets, and masks that are drawn."""
