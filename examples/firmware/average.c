/* The next plugin. Where the processor cannot divide, the image brings what it takes. */
void print(const char *text);
void print_number(long n);
int read_sensor(unsigned n);

static int samples = 3;

int main(void)
{
	int sum = 0;
	for (int i = 0; i < samples; i++)
		sum += read_sensor(i);
	print("The average is ");
	print_number(sum / samples);
	print(".\n");
	return samples++;
}
