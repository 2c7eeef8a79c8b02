// The standard containers at work: new and sized delete of nodes, strings, arrays and closures.
// This file is also what the compiler workload compiles.
#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

struct Order {
    std::string customer;
    std::vector<std::uint64_t> items;
};

std::uint64_t process_orders(std::uint64_t day) {
    std::map<std::uint64_t, std::shared_ptr<Order>> orders;
    std::unordered_map<std::string, std::vector<std::function<std::uint64_t()>>> bills;
    for (std::uint64_t number = 0; number < 4000; number++) {
        const std::uint64_t key = (number * 2654435761U + day) % 3001;
        const auto order = std::make_shared<Order>();
        order->customer = "customer with the number " + std::to_string(key % 500);
        for (std::uint64_t item = 0; item <= key % 12; item++) {
            order->items.push_back(item + day);
        }
        orders[key] = order;
        bills[order->customer].emplace_back([copy = *order] { return copy.items.back(); });
    }
    std::uint64_t total = orders.size();
    for (const auto &customer : bills) {
        for (const auto &bill : customer.second) {
            total += bill();
        }
    }
    return total;
}

} // namespace

int main() {
    std::uint64_t checksum = 0;
    for (std::uint64_t day = 0; day < 150; day++) {
        checksum += process_orders(day);
    }
    std::puts(std::to_string(checksum).c_str());
}
