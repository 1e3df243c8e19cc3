constexpr int kRows = 4;
