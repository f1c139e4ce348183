/* A shared object with no SDBI_TOOL. */
const int not_a_tool = 1;
