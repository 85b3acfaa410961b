/* A plugin is plain C. What it leaves undefined comes from the firmware. */
void print(const char *text);

int main(void) { print("Hello from a plugin.\n"); }
