// A library of classes, and what a program can do with them through stubs.

#include <cstdio>
#include <stdexcept>

struct Shape {
	Shape();
	virtual ~Shape();
	virtual int sides() const;
};
struct Square : virtual Shape {
	int sides() const override;
};
struct Fault : std::runtime_error {
	Fault();
	~Fault() override;
};
Shape *make_square();
void fail();

#ifdef LIBRARY
int made;
Shape::Shape() { made++; }
Shape::~Shape() {}
int Shape::sides() const { return 0; }
int Square::sides() const { return 4; }
Fault::Fault() : runtime_error("fault") {}
Fault::~Fault() {}
Shape *make_square() { return new Square; }
void fail() { throw Fault(); }
#else
int main()
{
	Shape plain;
#ifdef INLINE
	Shape *square = new Square;
#else
	Shape *square = make_square();
#endif
	try {
		fail();
	} catch (const std::exception &e) {
		printf("%d %d %s\n", plain.sides(), square->sides(), e.what());
	}
	delete square;
}
#endif
