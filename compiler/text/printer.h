// Writes the text that compiler/text/parser.h reads, or a drawing for Graphviz.

#ifndef LOCKSTEP_COMPILER_TEXT_PRINTER_H_
#define LOCKSTEP_COMPILER_TEXT_PRINTER_H_

#include <functional>
#include <string>

#include "compiler/ir/graph.h"

namespace lockstep {

// Gives the text that stands for a tensor's value, or "" to leave the value out.
using DataPrinter = std::function<std::string(const std::string& name, const Tensor& data)>;

// Every element, exactly; one number if they are all the same.
std::string PrintData(const Tensor& data);

// A name, in quotes if it needs them.
std::string PrintName(const std::string& name);

// One line for each node, and the `return` line. By default values are printed in full.
std::string PrintGraph(const Graph& graph, const DataPrinter& print_data = nullptr);

// For people: leaves out the values of inputs and of large constants.
std::string PrintGraphBriefly(const Graph& graph);

std::string PrintDot(const Graph& graph);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TEXT_PRINTER_H_
