cmake_minimum_required(VERSION 3.21)
project(TwoModels C)
find_package(Headrace REQUIRED)

headrace_add_model(classifier MODEL ../fashion_mnist/classifier.pb
                   INPUTS images=1x28x28 OUTPUTS classes)
headrace_add_model(denoiser MODEL ../streaming/denoiser)

add_executable(two_models main.c)
target_link_libraries(two_models PRIVATE classifier denoiser Headrace::Runtime)
